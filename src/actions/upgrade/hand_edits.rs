//! `upgrade.hand_edits`

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::manifests;
use crate::decide::hand_edits::addons::{Addons, Upgrade};
use crate::decide::hand_edits::{self, etcd, pods};
use crate::decide::supported;
use crate::formats::version::{self, Version};
use crate::layout::kubeadm::config_maps;
use crate::layout::paths::{KUBEADM_BACKUPS_DIR, KUBELET_CONFIG};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::{Value, text, yaml};
use crate::operations::context::Reader;
use crate::operations::output::Output;
use crate::shell::{one_liner, script};

const NO_FITTING_KUBEADM: i32 = 44;

const ACCEPT: &str = "add -e accept_lost_edits=true";

/// Requires that a node's manifests and kubelet configuration have no hand edits that kubeadm would drop. It also fails
/// if it cannot check.
#[derive(Deserialize, JsonSchema)]
pub struct HandEdits {
    /// List them as manual follow-ups instead of failing.
    #[serde(default)]
    accept: bool,
    /// Also check CoreDNS and kube-proxy. For one control-plane node.
    #[serde(default)]
    addons: bool,
    /// The version to upgrade to, which decides whether kubeadm writes the add-ons. By default the cluster's own.
    version: Option<String>,
}

/// Each is a finding with the next step that keeps the edit, or lets it be seen.
#[derive(Default)]
struct Findings {
    edits: Vec<Fault>,
    unseen: Vec<Fault>,
}

impl Findings {
    fn add_on_host(&mut self, host: &HostName, edits: Vec<String>) {
        let hint = format!(
            "put it in the ConfigMap kubeadm-config or kubelet-config; if your patches apply the edit, or you do not \
             need it, {ACCEPT}"
        );
        self.edits.extend(edits.iter().map(|edit| Fault::new(format!("on {host}, {edit}")).hint(&hint)));
    }

    async fn look_at_kubelet(&mut self, cx: &Reader<'_>, version: Version) -> Result<()> {
        let host = cx.host()?;

        let own = yaml::parse(KUBELET_CONFIG, &host.read(KUBELET_CONFIG).await?.unwrap_or_default())?.value();
        let shared = cx.cluster.config_document(&config_maps::kubelet_config_path(version), "kubelet").await?;
        self.add_on_host(&host.name, hand_edits::of_kubelet(&own, &shared));
        Ok(())
    }

    async fn look_at_manifests(&mut self, cx: &Reader<'_>, config: &Value) -> Result<()> {
        let host = &cx.host()?.name;
        let manifests = manifests::read(cx.cluster, host).await?;
        let mut specs: BTreeMap<&str, Value> = manifests.specs().collect();
        for pod in manifests.own.keys().filter(|pod| !specs.contains_key(pod.as_str())) {
            self.unseen.push(Fault::new(format!("on {host}, the manifest of {pod} cannot be read")).hint("fix it"));
        }
        if let Some(spec) = specs.remove("etcd") {
            self.add_on_host(host, etcd::edits(&spec, config));
        }
        // An upgrade that was cut off may have left the pods on different versions.
        let mut by_version: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (pod, spec) in &specs {
            let tag = version::tag(spec["containers"][0]["image"].as_str().unwrap_or_default());
            by_version.entry(tag.replace('_', "+")).or_default().push(pod);
        }
        for (version, pods) in by_version {
            let generated = self.generate(cx, &version, &pods).await?;
            for pod in pods {
                let Some(theirs) = generated.iter().find(|it| it["metadata"]["name"] == pod) else { continue };
                self.add_on_host(host, pods::edits(pod, &specs[pod], &theirs["spec"], config));
            }
        }
        Ok(())
    }

    /// The manifests that kubeadm would write differently at this version. If it cannot say, that is noted.
    async fn generate(&mut self, cx: &Reader<'_>, version: &str, pods: &[&str]) -> Result<Vec<Value>> {
        let host = cx.host()?;
        let exit =
            cx.inspect(script!("scripts/diff.sh", VERSION = version, NO_FITTING_KUBEADM = NO_FITTING_KUBEADM)).await?;
        let cause = match exit.rc {
            0 => match pods::generated(&exit.stdout) {
                Some(generated) => return Ok(generated),
                None => Fault::new("the output of `kubeadm upgrade diff` cannot be parsed").hint("run it yourself"),
            },
            NO_FITTING_KUBEADM => {
                Fault::new(format!("the manifests are for {version}, but kubeadm is {}", exit.stdout.trim())).hint(
                    format!("install kubeadm {version} on {} (the run brings its own for the upgrade)", host.name),
                )
            }
            _ => exit.fault("kubeadm upgrade diff").hint("fix that"),
        };
        self.unseen.push(cause.within(format!(
            "on {}, could not check {} for hand edits",
            host.name,
            text::list(pods)
        )));
        Ok(Vec::new())
    }

    async fn look_at_addons(&mut self, cx: &Reader<'_>, config: &Value, target: Version) -> Result<()> {
        let host = cx.host()?;
        let facts = cx.cluster.facts(&host.name).await?;
        let api = facts.api.as_ref().ok_or_else(|| {
            Fault::new(format!("{} has no API server", host.name)).hint("set `addons` only for a control-plane node")
        })?;
        let variables = cx
            .inspect(one_liner!("env | cut -d= -f1 | grep -i '_proxy$' || :"))
            .await?
            .ok("listing the proxy variables")?;
        let proxy_variables: Vec<&str> = variables.lines().collect();
        let upgrade = Upgrade { target, config, api_server: &api.address, proxy_variables: &proxy_variables };
        let addons = Addons::read(cx.cluster).await?;
        let hint = format!(
            "to make kubeadm skip that add-on, set `disabled: true` under `dns` or `proxy` in the ConfigMap \
             kubeadm-config (for 1.32 or later); if you will make the edit again, your patches apply it, or you do \
             not need it, {ACCEPT}"
        );
        for edit in [addons.dns_edits(&upgrade), addons.proxy_edits(&upgrade)].concat() {
            self.edits.push(Fault::new(edit).hint(&hint));
        }
        Ok(())
    }

    fn refusals(&self) -> Vec<Fault> {
        let edits = self
            .edits
            .iter()
            .map(|edit| Fault { message: format!("{}; kubeadm would drop that", edit.message), ..edit.clone() });
        let unseen = self.unseen.iter().map(|gap| {
            let next = gap.hint.as_deref().unwrap_or_default();
            gap.clone()
                .hint(format!("{next}; or check that kubeadm-config contains everything that you need, and {ACCEPT}"))
        });
        edits.chain(unseen).collect()
    }

    fn output(&self, host: &HostName) -> Output {
        let count = text::count(self.edits.len(), "hand edit");
        let summary = if self.unseen.is_empty() {
            format!("{host} has {count}")
        } else {
            format!("not all of {host} could be checked; the rest has {count}")
        };
        let remake =
            |edit: &Fault| format!("Redo this hand edit, if you need it and no patch has applied it: {}", edit.message);
        let compare = |gap: &Fault| {
            format!(
                "Compare the new manifests with the old ones ({}). To list the old ones, run on that node:\n  \
                 sudo find {KUBEADM_BACKUPS_DIR} -path '*/kubeadm-backup-manifests-*'",
                gap.message
            )
        };
        Output::new(summary).leaving(self.edits.iter().map(remake)).leaving(self.unseen.iter().map(compare))
    }
}

impl Query for HandEdits {
    const NAME: &str = "upgrade.hand_edits";
    const SCOPE: Scope = Scope::Node;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let config = cx.cluster.configuration().await?;
        let present =
            config["kubernetesVersion"].as_str().and_then(Version::find_minor).unwrap_or(*supported::KUBERNETES.end());
        let mut findings = Findings::default();
        findings.look_at_kubelet(cx, present).await?;
        findings.look_at_manifests(cx, &config).await?;
        if self.addons {
            let target = self.version.as_deref().map(Version::parse).transpose()?;
            findings.look_at_addons(cx, &config, target.map_or(present, |target| target.without_patch())).await?;
        }
        if !self.accept {
            Fault::all(findings.refusals())?;
        }
        Ok(findings.output(&cx.host()?.name))
    }
}
