//! `ca.rotate`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::FileChange;
use crate::decide::host_change::{Files, HostChange, NewFile};
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::kubelet_credentials::user_of;
use crate::decide::rotation::files::{self, Phase, Rotation};
use crate::formats::address::Address;
use crate::formats::certificate::is_issued_by;
use crate::formats::kubeconfig::{self, Kubeconfig};
use crate::layout::kubeadm::PODS;
use crate::layout::paths::{KUBELET_CLIENT_CERTIFICATE, KUBELET_KUBECONFIG};
use crate::model::digest::sha256;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::operations::archive::read_texts;
use crate::operations::context::{Reader, require};
use crate::operations::{kubeadm_config, kubeadm_preview, kubelet_certificate};

/// Brings a node's CA bundles, keys, certificates and kubeconfigs to one phase of a rotation, and restarts what reads
/// them.
#[derive(Deserialize, JsonSchema)]
pub struct Rotate {
    /// The phases go in this order, and each must end on all nodes before the next starts.
    phase: Phase,
    /// The node that has the new CAs.
    issuer: HostName,
}

impl Rotate {
    /// The new certificate goes where kubelet's own rotation keeps it.
    async fn add_kubelet(&self, cx: &Reader<'_>, rotation: &Rotation<'_>, change: &mut HostChange) -> Result<()> {
        let host = &cx.host()?.name;
        let own = Kubeconfig::parse(rotation.files.get(KUBELET_KUBECONFIG).map_or("", String::as_str));
        // A copy in the kubeconfig, as older kubeadms leave it, would be used in its place.
        if let Some(server) = own.server().filter(|_| own.credentials("").is_some()) {
            let trusted = self.phase.bundle(&own.ca(), rotation.new_ca());
            let text =
                kubeconfig::with_certificate_file(&Address::parse(server)?, &trusted, KUBELET_CLIENT_CERTIFICATE);
            change.write(rotation.files, KUBELET_KUBECONFIG, &text);
        }
        let current = cx.host()?.read(KUBELET_CLIENT_CERTIFICATE).await?.unwrap_or_default();
        if !is_issued_by(&current, rotation.new_ca()) {
            let user = user_of(cx.cluster.existing_node(host).await?.name());
            let pair = kubelet_certificate::issue(cx, &self.issuer, &user).await?;
            require(is_issued_by(&pair, rotation.new_ca()), || {
                format!("{} does not sign with the new CA", self.issuer)
            })?;
            let path = KUBELET_CLIENT_CERTIFICATE.replace("current", &sha256(rotation.new_ca())[..12]);
            change.write(&Files::new(), &path, &pair);
            change.files.insert(KUBELET_CLIENT_CERTIFICATE.to_owned(), NewFile::Link(path));
        }
        // A restart also gets its pods tokens from the new key.
        change.restarts_kubelet = true;
        Ok(())
    }

    /// What a plan can say before the new CAs are made.
    fn outline(&self, is_control_plane: bool, is_stacked: bool) -> HostChange {
        let mut change = HostChange::new(self.phase.summary());
        change.restarts_kubelet = !matches!(self.phase, Phase::Serve | Phase::Finish);
        if is_control_plane && change.restarts_kubelet && self.phase != Phase::Kubelet {
            change.pods.extend(&PODS[usize::from(!is_stacked)..]);
        }
        HostChange { is_outline: true, ..change }
    }
}

impl FileChange for Rotate {
    const NAME: &str = "ca.rotate";
    const IS_INTERNAL: bool = true;

    fn usual_impact(&self) -> Impact {
        match self.phase {
            Phase::Trust | Phase::Issue | Phase::Drop => Impact::RestartsControlPlane,
            Phase::Kubelet | Phase::Serve | Phase::Finish => Impact::None,
        }
    }

    async fn plan(&self, cx: &Reader<'_>) -> Result<HostChange> {
        let facts = cx.facts().await?;
        let pki_dir = facts.layout.pki_dir;
        let is_control_plane = facts.is_control_plane();
        let new = match super::new_files(cx, &self.issuer).await {
            Ok(None) => return Ok(self.outline(is_control_plane, facts.layout.topology.is_stacked())),
            // This phase removes them, and may be repeated.
            Err(_) if self.phase == Phase::Finish => Files::new(),
            new => new?.unwrap_or_default(),
        };
        let own = read_texts(cx, &cx.host()?.name, &files::paths(pki_dir)).await?;
        let rotation = Rotation { phase: self.phase, new: &new, files: &own, pki_dir, is_control_plane };
        let renewed = match rotation.renewal_input() {
            Some(given) => {
                let configuration = kubeadm_config::of_cluster(cx, &facts).await;
                kubeadm_preview::run(cx, &configuration, &given, &["certs renew all".to_owned()]).await?
            }
            None => Files::new(),
        };
        let mut change = rotation.change(&renewed)?;
        if self.phase == Phase::Kubelet {
            self.add_kubelet(cx, &rotation, &mut change).await?;
        }
        // A node that was unreachable until now would lose the API.
        if self.phase == Phase::Drop && !is_control_plane {
            let current = cx.host()?.read(KUBELET_CLIENT_CERTIFICATE).await?.unwrap_or_default();
            if !is_issued_by(&current, rotation.new_ca()) {
                self.add_kubelet(cx, &rotation, &mut change).await?;
            }
        }
        Ok(change)
    }
}
