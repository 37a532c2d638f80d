//! The CAs and keys that all control-plane nodes share.

use super::joining_node::JoiningNode;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::{Fault, Result};
use crate::operations::context::Reader;
use crate::shell::{Script, one_liner};

/// What all control planes share.
/// It goes from the donor's disk to the joining node's through memory, never through the API.
const SHARED: [&str; 6] = ["ca.crt", "ca.key", "sa.key", "sa.pub", "front-proxy-ca.crt", "front-proxy-ca.key"];
const SHARED_IF_STACKED: [&str; 2] = ["etcd/ca.crt", "etcd/ca.key"];

/// Each file's name in the PKI directory, and its text.
pub async fn shared_files(
    cx: &Reader<'_>,
    joining: &JoiningNode,
    is_stacked: bool,
) -> Result<Vec<(&'static str, String)>> {
    let donor = &joining.donor;
    let host = cx.cluster.fleet.host(&joining.donor)?;
    let read = async |name: &'static str| {
        let path = format!("{}/{name}", joining.donor_facts.layout.pki_dir);
        let missing =
            || Fault::new(format!("{donor} has no {path}")).hint("a cluster with an external CA is not supported");
        Ok((name, host.read(&path).await?.ok_or_else(missing)?))
    };
    let names = SHARED.into_iter().chain(SHARED_IF_STACKED.into_iter().filter(|_| is_stacked));
    futures::future::try_join_all(names.map(read)).await
}

/// The script that starts every join.
/// It also records the CNI's files, to which a DaemonSet adds one for the node's pod subnet.
pub fn begin_join(donor: &HostFacts) -> Script {
    one_liner!(r#"record_directory "$CNI_CONFIG_DIR"; link_pki"# for donor)
}
