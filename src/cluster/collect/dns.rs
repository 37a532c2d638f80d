//! Resolves names as a host does.

use std::collections::BTreeSet;

use crate::formats::repoint;
use crate::model::fault::Result;
use crate::shell::one_liner;
use crate::transport::host::Host;

/// `stale`, and each server name in the kubeconfigs that leads only to it, as seen from `via`.
pub async fn with_aliases<'a>(
    via: &Host,
    stale: &[String],
    kubeconfigs: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<String>> {
    let mut all = stale.to_vec();
    for name in kubeconfigs.into_iter().flat_map(repoint::servers).map(|server| server.host).collect::<BTreeSet<_>>() {
        let addresses = resolve(via, &name).await?;
        if !addresses.is_empty() && addresses.iter().all(|address| stale.contains(address)) {
            all.push(name);
        }
    }
    Ok(all)
}

/// The addresses that a name has, as seen from `via`.
pub async fn resolve(via: &Host, name: &str) -> Result<BTreeSet<String>> {
    if name.parse::<std::net::IpAddr>().is_ok() {
        return Ok([name.to_owned()].into());
    }
    let found = via.inspect(one_liner!(r#"getent ahosts "$NAME" || :"#, NAME = name)).await?;
    Ok(found.stdout.lines().filter_map(|line| line.split_whitespace().next()).map(str::to_owned).collect())
}
