//! `address.change`

use std::collections::BTreeSet;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::FileChange;
use crate::decide::host_change::HostChange;
use crate::decide::node::address_change::replace;
use crate::formats::certificate;
use crate::layout::kubeadm::PODS;
use crate::layout::kubeadm::certificates::{KUBECONFIGS, Server};
use crate::layout::kubespray::KUBELET_SETTINGS;
use crate::layout::paths::{
    KUBELET_CONFIG, KUBELET_DROP_INS, KUBELET_EXTRA_FLAGS, KUBELET_FLAGS, KUBELET_KUBECONFIG, KUBERNETES_DIR,
    ROOT_KUBECONFIG, manifest_path,
};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::operations::archive::read_texts;
use crate::operations::context::Reader;
use crate::operations::kubeadm_preview;

const KUBEADM_ARGUMENTS: &str = "KUBELET_KUBEADM_ARGS=\"";

/// Replaces a node's address in its manifests, kubeconfigs, kubelet settings and certificates, and restarts what reads
/// them. It needs no API.
#[derive(Deserialize, JsonSchema)]
pub struct ChangeAddress {
    /// The old IP address.
    #[schemars(with = "String")]
    old: IpAddr,
    /// The new IP address.
    #[schemars(with = "String")]
    new: IpAddr,
}

impl ChangeAddress {
    async fn issue_certificates(&self, cx: &Reader<'_>, change: &mut HostChange) -> Result<()> {
        let facts = cx.facts().await?;
        let pki_dir = facts.layout.pki_dir;
        let pki = read_texts(cx, &cx.host()?.name, &[pki_dir.to_owned()]).await?;
        for server in Server::ALL {
            let Some(pem) = pki.get(&format!("{pki_dir}/{}.crt", server.file())) else { continue };
            let mut names = BTreeSet::from_iter(certificate::alternative_names(pem));
            if names.insert(self.new.to_string()) {
                // While the host has the old address, its etcd may dial from it, and the peers check that.
                names.retain(|name| *name != self.old.to_string() || !facts.lacks_address(name));
                for (path, text) in kubeadm_preview::certificate(cx, &pki, server, &names, Some(self.new)).await? {
                    change.write(&pki, &path, &text);
                }
            }
        }
        Ok(())
    }
}

impl FileChange for ChangeAddress {
    const NAME: &str = "address.change";
    const IS_INTERNAL: bool = true;

    fn usual_impact(&self) -> Impact {
        Impact::RestartsControlPlane
    }

    async fn plan(&self, cx: &Reader<'_>) -> Result<HostChange> {
        let facts = cx.facts().await?;
        let of_kubelet = [KUBELET_FLAGS, KUBELET_CONFIG, KUBELET_KUBECONFIG, KUBELET_DROP_INS, ROOT_KUBECONFIG];
        let paths = of_kubelet.into_iter().chain(KUBELET_EXTRA_FLAGS).chain(KUBELET_SETTINGS).map(str::to_owned);
        let kubeconfigs = KUBECONFIGS.map(|name| format!("{KUBERNETES_DIR}/{name}"));
        let paths: Vec<String> = paths.chain(kubeconfigs).chain(PODS.map(manifest_path)).collect();
        let present = read_texts(cx, &cx.host()?.name, &paths).await?;

        let mut change = HostChange::new(format!("replace {} with {}", self.old, self.new));
        change.restarts_kubelet = true;
        // While the host has both addresses, kubelet would go on choosing the old one.
        let needs_flag = facts.kubelet_flags.get("node-ip").is_none() && !facts.lacks_address(&self.old.to_string());
        for (path, text) in &present {
            let mut moved = replace(text, self.old, self.new);
            if needs_flag && path == KUBELET_FLAGS {
                moved = moved.replacen(KUBEADM_ARGUMENTS, &format!("{KUBEADM_ARGUMENTS}--node-ip={} ", self.new), 1);
            }
            change.edit(&present, path, &moved);
        }
        if facts.is_control_plane() {
            self.issue_certificates(cx, &mut change).await?;
            change.pods.extend(PODS.into_iter().filter(|pod| present.contains_key(&manifest_path(pod))));
        }
        Ok(change)
    }
}
