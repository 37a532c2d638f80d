//! `kubeadm.reconfigure`

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::FileChange;
use crate::decide::host_change::{Files, HostChange};
use crate::decide::reconfigure::manifests;
use crate::decide::reconfigure::patch::{KUBESPRAY_NAMES, Patch};
use crate::formats::certificate;
use crate::formats::version::Version;
use crate::layout::kubeadm::{API_SERVER, ETCD};
use crate::layout::paths::{MANIFESTS_DIR, PATCHES_DIR, manifest_path};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::{Value, text};
use crate::operations::archive::read_texts;
use crate::operations::context::{Reader, require};
use crate::operations::{kubeadm_preview, named_files};
use crate::shell::one_liner;

/// Has kubeadm make a control-plane node's manifests and certificates again with a patch, and restarts the pods that
/// change. It copies files that new flags name from another node. Follow it with `kubeadm.update_config`.
#[derive(Deserialize, JsonSchema)]
pub struct Reconfigure {
    /// Part of a ClusterConfiguration.
    patch: Value,
    /// The directory of kubeadm's patches on the host.
    patches: Option<String>,
    /// Drop hand edits of the manifests that change, instead of refusing.
    #[serde(default)]
    accept_lost_edits: bool,
}

/// The names that Kubespray's variables put in the API servers' certificates.
fn kubespray_names(cx: &Reader<'_>) -> Result<Vec<String>> {
    let host = &cx.host()?.name;
    let variable = |name| cx.cluster.fleet.inventory.value(Some(host), name).map(Option::unwrap_or_default);
    let mut names = variable(KUBESPRAY_NAMES)?.as_array().cloned().unwrap_or_default();
    names.push(variable("apiserver_loadbalancer_domain_name")?);
    names.push(variable("loadbalancer_apiserver")?["address"].clone());
    Ok(names.iter().filter_map(Value::as_str).map(str::to_owned).collect())
}

/// Another version of kubeadm writes other flags.
async fn require_fitting_kubeadm(cx: &Reader<'_>, configuration: &Value) -> Result<()> {
    let wanted = configuration["kubernetesVersion"].as_str().unwrap_or_default();
    let own = cx.inspect(one_liner!("kubeadm version -o short")).await?.ok("kubeadm version")?;
    let host = &cx.host()?.name;
    require(Version::find_minor(&own) == Version::find_minor(wanted), || {
        format!("the cluster is at {wanted}, but kubeadm on {host} is {}", own.trim())
    })
    .map_err(|fault| fault.hint(format!("install kubeadm {wanted} there, or finish the upgrade first")))
}

impl Reconfigure {
    async fn generate(&self, cx: &Reader<'_>, configuration: &Value, pods: &[&str]) -> Result<Files> {
        let host = &cx.host()?.name;
        let mut given = Files::new();
        if let Some(directory) = &self.patches {
            for (path, text) in read_texts(cx, host, std::slice::from_ref(directory)).await? {
                given.insert(format!("{PATCHES_DIR}/{}", path.rsplit('/').next().unwrap_or_default()), text);
            }
            require(!given.is_empty(), || format!("{host} has no files in {directory}"))
                .map_err(|fault| fault.hint("`patches` names a directory that each control-plane node has"))?;
        }
        let option = if given.is_empty() { String::new() } else { format!(" --patches {PATCHES_DIR}") };
        let phase = |pod: &&str| if *pod == ETCD { "etcd local" } else { "control-plane all" };
        let phases: BTreeSet<String> = pods.iter().map(|pod| format!("init phase {}{option}", phase(pod))).collect();
        kubeadm_preview::run(cx, configuration, &given, &Vec::from_iter(phases)).await
    }

    async fn change_manifests(&self, cx: &Reader<'_>, patch: &Patch, change: &mut HostChange) -> Result<()> {
        let host = &cx.host()?.name;
        let configuration = patch.merged_into(&cx.cluster.configuration().await?)?;
        require_fitting_kubeadm(cx, &configuration).await?;
        let pods = patch.pods();
        let present = read_texts(cx, host, &Vec::from_iter(pods.iter().map(|pod| manifest_path(pod)))).await?;
        let generated = self.generate(cx, &configuration, &pods).await?;
        let mut faults = Vec::new();
        for pod in pods {
            let path = manifest_path(pod);
            let (Some(own), Some(new)) = (present.get(&path), generated.get(&path)) else {
                return Err(Fault::new(format!("{host} has no manifest for {pod} in {MANIFESTS_DIR}"))
                    .hint("`runbook diagnose` says how to get it back"));
            };
            let new = manifests::for_node(pod, new, own)?;
            if manifests::are_equal(own, &new) {
                continue;
            }
            manifests::require_same_data(pod, own, &new)?;
            for edit in manifests::lost_edits(pod, own, &new, &patch.mentions(pod), &configuration) {
                if self.accept_lost_edits {
                    change.follow_ups.push(format!("Redo this hand edit, if you need it: {edit}"));
                } else {
                    faults.push(Fault::new(format!("{edit}; kubeadm would drop that")).hint(
                        "put it in the patch too; if kubeadm's patches apply it, add -e patches=DIRECTORY; if you do \
                         not need it, add -e accept_lost_edits=true",
                    ));
                }
            }
            faults.extend(named_files::provide(cx, pod, own, &new, change).await.err());
            change.edit(&present, &path, &new);
            change.pods.insert(pod);
        }
        // An API server hangs while its etcd is away, whereas a load balancer passes over one that is down.
        if change.pods.contains(ETCD) {
            change.pods.insert(API_SERVER);
        }
        Fault::all(faults)
    }
}

/// The servers load a new certificate by themselves. A name that a certificate has is never dropped.
async fn add_names(cx: &Reader<'_>, patch: &Patch, change: &mut HostChange) -> Result<Vec<String>> {
    let pki_dir = cx.facts().await?.layout.pki_dir;
    let pki = read_texts(cx, &cx.host()?.name, &[pki_dir.to_owned()]).await?;
    let mut added = BTreeSet::new();
    for (server, wanted) in &patch.names {
        let path = format!("{pki_dir}/{}.crt", server.file());
        let pem =
            pki.get(&path).ok_or_else(|| Fault::new(format!("there is no {path}")).hint("run `runbook diagnose`"))?;
        let own = BTreeSet::from_iter(certificate::alternative_names(pem));
        if !wanted.is_subset(&own) {
            added.extend(wanted - &own);
            for (path, text) in kubeadm_preview::certificate(cx, &pki, *server, &(wanted | &own), None).await? {
                change.write(&pki, &path, &text);
            }
        }
    }
    Ok(added.into_iter().collect())
}

impl FileChange for Reconfigure {
    const NAME: &str = "kubeadm.reconfigure";

    fn usual_impact(&self) -> Impact {
        let changes_pods = Patch::parse(&self.patch).is_ok_and(|patch| !patch.pods().is_empty());
        if changes_pods { Impact::RestartsControlPlane } else { Impact::None }
    }

    async fn plan(&self, cx: &Reader<'_>) -> Result<HostChange> {
        let patch = Patch::parse(&self.patch)?;
        patch.require_shared()?;
        if cx.facts().await?.layout.is_kubespray() {
            patch.require_kept_by_kubespray(&kubespray_names(cx)?)?;
        }
        let mut change = HostChange::default();
        if !patch.pods().is_empty() {
            self.change_manifests(cx, &patch, &mut change).await?;
        }
        let mut parts = Vec::from_iter((!change.is_empty()).then(|| "write kubeadm's new manifests".to_owned()));
        if !patch.names.is_empty() {
            let added = add_names(cx, &patch, &mut change).await?;
            parts.extend((!added.is_empty()).then(|| format!("add {} to the certificates", text::list(&added))));
        }
        Ok(HostChange { summary: parts.join(", and "), ..change })
    }
}
