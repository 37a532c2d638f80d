//! `kubespray.join_etcd`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::files;
use crate::decide::etcd::membership;
use crate::layout::kubespray::ETCD_ENV_FILE;
use crate::layout::kubespray::etcd_service::{self, ETCDCTL_WRAPPER, Service};
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Diff, Effect, Voters};
use crate::operations::context::{Reader, Writer};
use crate::operations::etcd_member;
use crate::operations::join::etcd_certificates::{self, CertificatePurpose, Issuer, settings};
use crate::operations::join::joining_node::{JoiningNode, require_blank};
use crate::operations::join::staging_dir::StagingDir;
use crate::operations::output::{Finding, Output};
use crate::operations::reset::{self, ResetPart};
use crate::shell::{Script, one_liner, script};

/// Adds a blank host to a systemd-run etcd as a learner, then promotes it. The host gets a healthy member's unit,
/// binaries and settings, and certificates from the existing CA. A failed join is undone.
#[derive(Deserialize, JsonSchema)]
pub struct JoinEtcd {
    /// The new member's name.
    name: String,
    /// The hosts being removed; copied from only as a last resort.
    #[serde(default)]
    replacing: Vec<HostName>,
    /// How long the new etcd member may take to catch up; 30m by default.
    learner_timeout: Option<HumanDuration>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct JoinState {
    peer_url: String,
    certificate_dir: String,
}

impl JoinEtcd {
    /// Sends the programs that the host lacks, and gives the script that puts them in place.
    async fn send_programs(&self, cx: &Writer<'_>, issuer: &Issuer, service: &Service) -> Result<Script> {
        let paths = service.program_paths();
        let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
        let (theirs, own) = futures::try_join!(
            files::hashes(cx.cluster, &issuer.host, &paths),
            files::hashes(cx.cluster, &cx.host()?.name, &paths)
        )?;
        let donor = cx.cluster.fleet.host(&issuer.host)?;
        let mut install = Script::default();
        for (at, (path, hash)) in theirs.iter().enumerate().filter(|(_, (path, hash))| own.get(*path) != Some(hash)) {
            cx.say(&format!("copying {path} from {}", issuer.host));
            let content = match &service.wrapper {
                Some(wrapper) if *path == service.program => {
                    etcd_service::renamed(wrapper, &issuer.member()?.name, &self.name).into_bytes()
                }
                _ if path.ends_with(ETCDCTL_WRAPPER) => {
                    let text = donor.read(path).await?.unwrap_or_default();
                    etcd_service::etcdctl_wrapper_for(&text, &issuer.host, &cx.host()?.name).into_bytes()
                }
                _ => donor.download(path, hash).await?,
            };
            install = install.then(StagingDir::send_for(cx, &format!("program-{at}"), &content, path, "755").await?);
        }
        Ok(install)
    }
}

impl Action for JoinEtcd {
    const NAME: &str = "kubespray.join_etcd";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Commits;
    const IMPACT: Impact = Impact::AddsMember;
    type Outputs = ();
    type Memo = JoinState;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<JoinState>> {
        let host = &cx.host()?.name;
        let (joining, issuer, membership) = futures::try_join!(
            JoiningNode::look(cx, host, &self.replacing),
            Issuer::find(cx, &self.replacing),
            cx.cluster.membership()
        )?;
        if membership.healthy_hosts().contains(host) {
            return Ok(Finding::settled(format!("{host} is a voter")));
        }
        // The undo sets etcd's files aside, so the host must have had none.
        require_blank(host, &joining.preflight.leftovers)?;
        let settings = settings(&issuer, host, &self.name, &joining)?;
        let peer_url = etcd_service::flags(&settings).get("initial-advertise-peer-urls").unwrap_or_default().to_owned();
        let name = &self.name;
        let donor = &issuer.host;
        let change = Change {
            voters: Some(Voters { before: membership.voters(), after: membership.voters() + 1 }),
            ..Change::new(format!(
                "join as {name} at {peer_url}, with the unit and binaries of {donor} and certificates from its CA"
            ))
        };
        let diff =
            Diff::new(format!("{}, compared with {donor}'s", ETCD_ENV_FILE), &issuer.member()?.settings, &settings);
        let certificate_dir = issuer.member()?.certificate_dir().to_owned();
        Ok(Finding::Needed(change.diff(diff), JoinState { peer_url, certificate_dir }))
    }

    async fn apply(&self, cx: &Writer<'_>, JoinState { peer_url, .. }: &JoinState) -> Result<Output> {
        let host = &cx.host()?.name;
        // After a crash the joining node may be a voter already.
        let others = [&self.replacing[..], std::slice::from_ref(host)].concat();
        let (joining, issuer) = futures::try_join!(JoiningNode::look(cx, host, &others), Issuer::find(cx, &others))?;
        let model = issuer.member()?;
        let service = issuer.facts.service().cloned().unwrap_or_default();
        let certificates = issuer.send(cx, &joining, CertificatePurpose::Member).await?;
        let programs = self.send_programs(cx, &issuer, &service).await?;

        let membership = etcd_member::ensure(cx, peer_url).await?;
        let id = membership::member_at(&membership, peer_url).map(|entry| entry.member.id).unwrap_or_default();
        let initial_cluster = membership::initial_cluster(&membership, id, &self.name);
        let settings = etcd_service::joining(&settings(&issuer, host, &self.name, &joining)?, &initial_cluster);
        let unit = etcd_service::renamed(&service.unit, &model.name, &self.name);
        let check = one_liner!(
            r#"[ ! -e "$ETCD_DATA/member" ] || fail_with "$ETCD_DATA already has etcd data""# for issuer.facts
        );
        let start = script!("scripts/start-member.sh" for issuer.facts, UNIT_TEXT = unit).stdin(settings);
        cx.change("starting the learner", check.then(certificates).then(programs).then(start)).await?;
        StagingDir::clear(cx).await?;
        etcd_member::promote_started(cx, id, &issuer.facts, self.learner_timeout).await.map_err(|fault: Fault| {
            match fault.kind {
                FaultKind::LinkLost => fault,
                _ => fault.hint(format!("read {} on {host}", model.deployment.log())),
            }
        })
    }
}

impl Reversible for JoinEtcd {
    async fn undo(&self, cx: &Writer<'_>, JoinState { peer_url, certificate_dir }: &JoinState) -> Result<Output> {
        // The member goes first: stopping a voter could cost the quorum that its removal needs.
        if let Some(entry) = membership::member_at(&cx.cluster.membership().await?, peer_url) {
            etcd_member::remove(cx, entry.member.id).await?;
        }
        StagingDir::clear(cx).await?;
        let kept =
            reset::undo_join(cx, etcd_certificates::set_aside(Some(certificate_dir), ""), &[ResetPart::Etcd]).await?;
        Ok(Output::new(format!("removed {} from etcd and reset it; its files are in {kept}", cx.host()?.name)))
    }
}
