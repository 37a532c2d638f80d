//! `rebuild.install`

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::new_host;
use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::files;
use crate::cluster::store::backup::Backup;
use crate::decide::node::setup::host_setup::file_name;
use crate::decide::rebuild::node_files::RebuiltNode;
use crate::decide::rebuild::template::{SavedEtcdService, Template};
use crate::formats::address::Address;
use crate::formats::manifest;
use crate::layout::kubespray::etcd_service::{self, CERTIFICATE_DAYS, ETCDCTL_WRAPPER, NewMember};
use crate::layout::kubespray::member_names::Names;
use crate::layout::paths::{KUBELET_FLAGS, ROOT_KUBECONFIG, disabled_manifest_path};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::model::yaml;
use crate::operations::context::{Reader, Writer, require};
use crate::operations::join::copied_files::create_mounts;
use crate::operations::join::etcd_certificates;
use crate::operations::join::joining_node::{JoiningNode, require_blank};
use crate::operations::join::pki::begin_join;
use crate::operations::join::preparation::Preparation;
use crate::operations::join::staging_dir::StagingDir;
use crate::operations::output::{Finding, Output};
use crate::operations::reset::{self, ResetPart};
use crate::shell::{Script, one_liner, script};

/// Makes a blank host a stopped control-plane node without etcd data. It gets the backup's keys, manifests and kubelet
/// settings, and certificates of its own. The undo resets it.
#[derive(Deserialize, JsonSchema)]
pub struct Install {
    /// A backup, on this machine or in S3.
    snapshot: String,
    /// The file of the private key that decrypts it.
    identity: Option<String>,
    /// The hash that its snapshot must have.
    sha256: String,
    /// The hosts of all new members.
    members: Vec<HostName>,
    /// The names of the members by host, if etcd is a service.
    #[serde(default)]
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    services: Names,
    /// The API endpoint.
    endpoint: String,
    /// The nodes from which programs may be copied, such as the CNI plugins.
    #[serde(default)]
    workers: Vec<HostName>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Installation {
    /// The files of the backup that the host gets.
    files: Vec<String>,
    /// Where its certificates for an etcd service go.
    etcd_certificates: Option<String>,
}

struct Look {
    backup: std::sync::Arc<Backup>,
    template: Template,
    endpoint: Address,
    joining: JoiningNode,
    preparation: Preparation,
}

impl Install {
    async fn look(&self, cx: &Reader<'_>) -> Result<Look> {
        let host = &cx.host()?.name;
        let backup = cx.backup(&self.snapshot, self.identity.as_deref()).await?;
        require(backup.snapshot.sha256 == self.sha256, || {
            format!("{} has changed since it was chosen", self.snapshot)
        })?;
        let template = super::template(&backup).await?;
        let endpoint = Address::parse(&self.endpoint)?;
        let joining = new_host::identify(cx, &template, host).await?;
        let preparation = new_host::preparation(cx, &template, (host, &joining), &endpoint, &self.workers).await?;
        Ok(Look { backup, template, endpoint, joining, preparation })
    }

    /// Sends the programs, and gives the script that installs the service.
    async fn etcd_service(&self, cx: &Writer<'_>, look: &Look, saved: &SavedEtcdService) -> Result<Script> {
        let host = &cx.host()?.name;
        let Look { backup, template, joining, .. } = look;
        let etcd = template.etcd()?;
        let name = self.services.get(host).ok_or_else(|| Fault::new(format!("`services` has no name for {host}")))?;
        let mut install = Script::default();
        for path in saved.service.program_paths() {
            let Some(file) = backup.file(file_name(&path)).await? else { continue };
            let content = match (&saved.service.wrapper, file.bytes()?) {
                (Some(wrapper), _) if path == saved.service.program => {
                    etcd_service::renamed(wrapper, &etcd.name, name).into_bytes()
                }
                (_, text) if path.ends_with(ETCDCTL_WRAPPER) => {
                    etcd_service::etcdctl_wrapper_for(&String::from_utf8_lossy(&text), &saved.host, host).into_bytes()
                }
                (_, program) => program,
            };
            install = install.then(StagingDir::send_for(cx, file_name(&path), &content, &path, "755").await?);
        }
        let member = NewMember { host, name, listens_on: &joining.address, reached_at: &joining.reached_at };
        let service = script!(
            "scripts/etcd-service.sh",
            NEW_HOST = host,
            NAMES = etcd_certificates::alternative_names(host, joining, &saved.certificate_names)?,
            PURPOSES = "member admin node",
            CA = etcd.flags.get("trusted-ca-file"),
            CA_KEY = etcd.ca_key_path(),
            DAYS = CERTIFICATE_DAYS,
            UNIT_TEXT = etcd_service::renamed(&saved.service.unit, &etcd.name, name),
            SETTINGS = etcd_service::adapted(&etcd.settings, &member)?
        );
        Ok(install.then(service).then(etcd_certificates::link_configured(&template.node.configuration, host)))
    }
}

/// Sends them, and gives the script that puts them in place.
async fn send_files(cx: &Writer<'_>, template: &Template, paths: &[String]) -> Result<Script> {
    let mut install = Script::default();
    for (at, file) in template.copied_files().into_iter().enumerate() {
        let Some(path) = paths.iter().find(|path| file.path.as_os_str() == path.as_str()) else { continue };
        let place = StagingDir::send_copy(cx, &format!("copied-{at}"), file, path).await?;
        install = install.then(one_liner!(r#"record_path "$FILE""#, FILE = path)).then(place);
    }
    Ok(install)
}

impl Action for Install {
    const NAME: &str = "rebuild.install";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = Installation;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Installation>> {
        let host = &cx.host()?.name;
        let Look { template, joining, preparation, .. } = self.look(cx).await?;
        // The undo resets the host, so it must have had nothing to lose.
        require_blank(host, &joining.preflight.leftovers)?;
        let own =
            files::hashes(cx.cluster, host, &Vec::from_iter(template.node.hosts_own_files.iter().map(String::as_str)))
                .await?;
        let paths = template.copied_files().into_iter().map(|file| file.path.to_string_lossy().into_owned());
        let files: Vec<String> = paths.filter(|path| !own.contains_key(path)).collect();
        let copies: String = files
            .iter()
            .filter(|path| template.node.shared_files.contains(*path))
            .map(|path| format!("\nwrite {path}"))
            .collect();
        let summary = format!(
            "set it up as {} at {}, with the keys and manifests that {} had{copies}{}",
            joining.name,
            joining.address,
            template.node.host,
            preparation.lines()
        );
        let etcd_certificates = template.facts.service_certificates().map(str::to_owned);
        Ok(Finding::Needed(Change::new(summary), Installation { files, etcd_certificates }))
    }

    async fn apply(&self, cx: &Writer<'_>, installation: &Installation) -> Result<Output> {
        let host = &cx.host()?.name;
        let look = self.look(cx).await?;
        let Look { template, endpoint, joining, preparation, .. } = &look;
        let address_of = async |member| Ok::<_, Fault>(new_host::identify(cx, template, member).await?.reached_at);
        let members = try_join_all(self.members.iter().map(address_of)).await?;
        let node = RebuiltNode {
            host,
            name: &joining.name,
            address: &joining.address,
            reached_at: &joining.reached_at,
            members: &members,
            endpoint,
        };
        let manifests = node.manifests(template)?;
        let mut images: Vec<String> = manifests.iter().filter_map(|(_, text)| manifest::image(text)).collect();
        images.extend(template.facts.service().and_then(|service| service.image()).map(str::to_owned));

        let mut install =
            script!("scripts/begin.sh" for template.facts, IMAGES = images.join(" ")).then(begin_join(&template.facts));
        install = install.then(send_files(cx, template, &installation.files).await?).then(preparation.send(cx).await?);
        let flags = node.kubelet_flags_file(template, preparation.plan.kubelet_args.clone());
        install = install.then(write(KUBELET_FLAGS, "644", &flags));
        install =
            install.then(node.proxy_files(template).iter().map(|(path, text)| write(path, "644", text)).collect());
        if let Some(saved) = &template.node.etcd_service {
            install = install.then(self.etcd_service(cx, &look, saved).await?);
        }
        install = install.then(script!(
            "scripts/credentials.sh",
            CONFIG = node.kubeadm_config(template)?,
            SERVER = template.facts.endpoint.as_ref().filter(|server| server.is_loopback()).map(Address::url),
            ROOT_KUBECONFIG = template.node.has_root_kubeconfig.then_some(ROOT_KUBECONFIG)
        ));
        for (pod, text) in &manifests {
            install = install.then(create_mounts(&yaml::parse(pod, text)?.value()["spec"]));
            install = install.then(write(&disabled_manifest_path(pod), "600", text));
        }
        cx.say("pulling images, and issuing certificates");
        cx.change("setting the host up", install.timeout(cx.timeout(1800))).await?;
        StagingDir::clear(cx).await?;
        let facts = cx.facts().await?;
        require(facts.api.is_some() && facts.etcd.is_some(), || {
            format!("{host} has no usable control plane after its set-up")
        })?;
        Ok(Output::new(format!("it is set up as {}, and stopped", joining.name)).leaving(preparation.follow_ups()))
    }
}

fn write(path: &str, mode: &str, text: &str) -> Script {
    one_liner!(r#"printf %s "$TEXT" | put_file "$FILE" "$MODE""#, FILE = path, MODE = mode, TEXT = text)
}

impl Reversible for Install {
    async fn undo(&self, cx: &Writer<'_>, installation: &Installation) -> Result<Output> {
        StagingDir::clear(cx).await?;
        // Some of these hold keys, so no copy is kept.
        let remove = |path: &String| one_liner!(r#"! is_recorded new "$FILE" || rm -f "$FILE""#, FILE = path);
        let first: Script = installation.files.iter().map(remove).collect();
        let first = first.then(etcd_certificates::set_aside(installation.etcd_certificates.as_deref(), ""));
        reset::undo_join(cx, first, &[ResetPart::Etcd, ResetPart::Node]).await?;
        Ok(Output::new("it is blank again"))
    }
}
