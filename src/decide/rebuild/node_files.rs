//! The files that differ from one rebuilt node to the next.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::template::Template;
use crate::decide::node::customizations::copied_proxy;
use crate::formats::address::{Address, moved};
use crate::formats::server_lists::ServerListChange;
use crate::formats::{certificate, manifest};
use crate::layout::kubeadm::{API_SERVER, ETCD, PODS, peer_manifest};
use crate::layout::kubespray::etcd_service::certificate_for;
use crate::layout::paths::manifest_path;
use crate::model::fault::Result;
use crate::model::name::{HostName, NodeName};

/// The join sets these, and they name the runtime.
const RUNTIME_FLAGS: [&str; 2] = ["container-runtime", "container-runtime-endpoint"];

/// Who one new node is.
pub struct RebuiltNode<'a> {
    pub host: &'a HostName,
    pub name: &'a NodeName,
    pub address: &'a str,
    pub reached_at: &'a str,
    /// Where each new member is reached, this one's included.
    pub members: &'a [String],
    pub endpoint: &'a Address,
}

impl RebuiltNode<'_> {
    fn client_urls(&self, template: &Template) -> Result<Vec<String>> {
        let port = template.etcd()?.client.port;
        Ok(self.members.iter().map(|host| Address { host: host.clone(), port }.url()).collect())
    }

    /// By pod, with the saved node's hand edits and comments.
    pub fn manifests(&self, template: &Template) -> Result<Vec<(&'static str, String)>> {
        let adapt = |pod: &'static str, text: String| match pod {
            ETCD => peer_manifest::etcd(&text, self.name, self.address),
            API_SERVER => self.with_own_etcd(template, peer_manifest::at_address(&text, self.address)?),
            _ => peer_manifest::at_address(&text, self.address),
        };
        let saved = PODS.into_iter().filter_map(|pod| Some((pod, template.text(&manifest_path(pod))?)));
        saved
            .map(|(pod, text)| {
                Ok((pod, adapt(pod, text).map_err(|fault| fault.within(format!("the backup's {pod}.yaml")))?))
            })
            .collect()
    }

    fn with_own_etcd(&self, template: &Template, text: String) -> Result<String> {
        let flags = &template.api.flags;
        let listed = flags.get("etcd-servers").unwrap_or_default();
        let uses_only_its_own = template.facts.layout.topology.is_stacked() && !listed.contains(',');
        let servers =
            if uses_only_its_own { moved(listed, self.address) } else { self.client_urls(template)?.join(",") };
        let mut text = manifest::with_flag(&text, "etcd-servers", Some(&servers), "etcd-servers")?;
        for flag in ["etcd-certfile", "etcd-keyfile"] {
            if let Some(own) = flags.get(flag).and_then(|path| certificate_for(path, self.host)) {
                text = manifest::with_flag(&text, flag, Some(&own), flag)?;
            }
        }
        Ok(text)
    }

    /// The paths and texts of Kubespray's proxy to the API servers, if the saved node had one.
    pub fn proxy_files(&self, template: &Template) -> Vec<(String, String)> {
        let old: Vec<String> = template.node.hosts.iter().flat_map(|host| host.addresses.iter().cloned()).collect();
        let server = |host: &String| Address { host: host.clone(), port: template.api.address.port }.to_string();
        let new: Vec<String> = self.members.iter().map(server).collect();
        let paths = copied_proxy(&template.facts).map(|proxy| proxy.files()).unwrap_or_default();
        let with_text =
            |path: String| Some((ServerListChange { drop: &old, add: &new }.upstreams(&template.text(&path)?), path));
        paths.into_iter().filter_map(with_text).map(|(text, path)| (path, text)).collect()
    }

    /// For kubeadm to issue the certificates and the kubeconfigs. The API server keeps each name that was no old host's.
    pub fn kubeadm_config(&self, template: &Template) -> Result<String> {
        let pki_dir = template.facts.layout.pki_dir;
        let is_old = |name: &String| {
            template.node.hosts.iter().any(|old| old.names.contains(name) || old.addresses.contains(name))
        };
        let mut names = BTreeSet::from_iter(certificate::alternative_names(
            &template.text(&format!("{pki_dir}/apiserver.crt")).unwrap_or_default(),
        ));
        names.retain(|name| !is_old(name));
        names.insert(self.reached_at.to_owned());
        let saved = &template.node.configuration;
        let mut cluster = saved.as_object().cloned().unwrap_or_default();
        cluster.insert("apiServer".to_owned(), json!({"certSANs": names}));
        cluster.insert("controlPlaneEndpoint".to_owned(), json!(self.endpoint.to_string()));
        cluster.insert("certificatesDir".to_owned(), json!(pki_dir));
        if template.facts.service().is_some() {
            cluster.insert("etcd".to_owned(), json!({"external": {"endpoints": self.client_urls(template)?}}));
        }
        let socket = template.facts.layout.runtime.socket().map(|socket| format!("unix://{socket}"));
        let own = json!({
            "apiVersion": saved["apiVersion"],
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": self.address, "bindPort": template.api.address.port},
            "nodeRegistration": {"name": self.name, "criSocket": socket},
        });
        Ok(format!("---\n{own}\n---\n{}\n", json!(cluster)))
    }

    /// The file in which a join would leave kubelet's flags. `flags` are those that no other file gives it.
    pub fn kubelet_flags_file(&self, template: &Template, mut flags: BTreeMap<String, String>) -> String {
        let saved = template.node.setup.kubelet_flags();
        flags.extend(RUNTIME_FLAGS.iter().filter_map(|name| Some(((*name).to_owned(), saved.get(name)?.to_owned()))));
        flags.extend(saved.get("hostname-override").map(|_| ("hostname-override".to_owned(), self.name.to_string())));
        let words: Vec<String> = flags.iter().map(|(name, value)| format!("--{name}={value}")).collect();
        format!("KUBELET_KUBEADM_ARGS=\"{}\"\n", words.join(" ").replace('\\', "\\\\").replace('"', "\\\""))
    }
}
