//! The CAs and keys that all control-plane nodes share.

use super::joining_node::JoiningNode;
use crate::decide::ca;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::certificates::RETIRED_CAS;
use crate::layout::kubeadm::{SHARED_KEYS, STACKED_ETCD_CA, manifest_patches};
use crate::model::fault::{Fault, Result};
use crate::operations::context::Reader;
use crate::shell::{Script, one_liner};

/// Each file's name in the PKI directory, and its text.
/// They go from the donor's disk to the joining node's through memory, never through the API.
pub async fn shared_files(cx: &Reader<'_>, joining: &JoiningNode, is_stacked: bool) -> Result<Vec<(String, String)>> {
    let donor = &joining.donor;
    let host = cx.cluster.fleet.host(&joining.donor)?;
    let path_of = |name: &str| format!("{}/{name}", joining.donor_facts.layout.pki_dir);
    let read = async |name: &str| -> Result<(String, String)> {
        let path = path_of(name);
        let missing =
            || Fault::new(format!("{donor} has no {path}")).hint("a cluster with an external CA is not supported");
        Ok((name.to_owned(), host.read(&path).await?.ok_or_else(missing)?))
    };
    let for_etcd = if is_stacked { STACKED_ETCD_CA.to_vec() } else { etcd_client_files(&joining.donor_facts) };
    let retired = (!joining.donor_facts.retired_cas.is_empty()).then_some(RETIRED_CAS);
    let files = futures::future::try_join_all(SHARED_KEYS.into_iter().chain(for_etcd).chain(retired).map(read)).await?;
    for (name, key) in &files {
        let Some(certificate_name) = name.strip_suffix("ca.key").map(|start| format!("{start}ca.crt")) else {
            continue;
        };
        if let Some((_, certificate)) = files.iter().find(|(other, _)| *other == certificate_name) {
            ca::require_key(donor, &path_of(name), key, certificate)?;
        }
    }
    Ok(files)
}

/// kubeadm makes the API server's files for etcd only if etcd is stacked. Those under other names are copied anyway.
fn etcd_client_files(donor: &HostFacts) -> Vec<&str> {
    let flags = ["etcd-cafile", "etcd-certfile", "etcd-keyfile"];
    let paths = flags.into_iter().filter_map(|flag| donor.api.as_ref()?.flags.get(flag));
    let provided = paths.filter(|path| manifest_patches::is_provided(path));
    provided.filter_map(|path| path.strip_prefix(donor.layout.pki_dir)?.strip_prefix('/')).collect()
}

/// The script that starts every join.
/// It also records the CNI's files, to which a DaemonSet adds one for the node's pod subnet.
pub fn begin_join(donor: &HostFacts) -> Script {
    one_liner!(r#"record_directory "$CNI_CONFIG_DIR"; link_pki"# for donor)
}
