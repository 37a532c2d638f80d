//! `upgrade.hand_edits`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Query;
use crate::actions::context::{Reader, require};
use crate::cluster::release::{self, Version};
use crate::cluster::{hand_edits, nodes};
use crate::model::fault::{Fault, Result};
use crate::model::work::Output;
use crate::model::{text, yaml};

/// At the release that runs, what kubeadm would write differs from the files only by what people did to them.
/// A kubeadm cannot tell that for a later release than its own, as after an upgrade that stopped half-way.
const GENERATE: &str = r#"own=$(kubeadm version -o short)
[ "${own%.*}" != "${release%.*}" ] || kubeadm upgrade diff "$release" --context-lines 100000"#;

/// Requires that a node's manifests and kubelet configuration hold nothing that kubeadm would drop when it writes them again.
#[derive(Deserialize, JsonSchema)]
pub struct HandEdits {
    /// List them for a person instead of failing.
    #[serde(default)]
    accept: bool,
}

impl Query for HandEdits {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let (host, cluster) = (cx.host()?, cx.cluster);
        let (facts, config) = futures::try_join!(cluster.facts(&host.name), cluster.configuration())?;
        let version =
            config["kubernetesVersion"].as_str().and_then(Version::find).unwrap_or(*release::KUBERNETES.end());
        let own = yaml::parse("", &host.read("/var/lib/kubelet/config.yaml").await?.unwrap_or_default())?.value();
        let mut edits = hand_edits::of_kubelet(
            &own,
            &cluster.config_document(&nodes::kubelet_config_path(version), "kubelet").await?,
        );
        edits.extend(facts.etcd.iter().flat_map(|etcd| hand_edits::of_etcd(&etcd.flags, &config)));
        if let Some(api) = &facts.api {
            let look = cx.script(GENERATE, &[("release", &release::tag(&api.image).replace('_', "+"))]);
            let diff = host.probe(&look).await?.ok("kubeadm upgrade diff")?;
            let generated = hand_edits::generated(&diff);
            require(generated.len() == diff.matches("\n+++ ").count(), || {
                "the output of `kubeadm upgrade diff` is not understood".to_owned()
            })?;
            for (pod, spec) in cluster.manifests(&host.name).await?.specs() {
                let theirs = generated.iter().filter(|it| it["metadata"]["name"] == pod);
                edits.extend(theirs.flat_map(|it| hand_edits::of_pod(pod, &spec, &it["spec"])));
            }
        }
        let on_host = |edit: &String| format!("on {}, {edit}", host.name);
        Fault::all(edits.iter().filter(|_| !self.accept).map(|edit| {
            Fault::new(format!("{}; kubeadm would drop that", on_host(edit))).hint(
                "put it in the ConfigMap kubeadm-config or kubelet-config; if your patches make it, or it may go, add -e accept_lost_edits=true",
            )
        }))?;
        let chores =
            edits.iter().map(|edit| format!("Make this again, if it is needed and no patch has: {}", on_host(edit)));
        Ok(Output::new(format!("{} has {}", host.name, text::count(edits.len(), "hand edit"))).leaving(chores))
    }
}
