//! Asks a host's kubeadm which manifests and certificates it would write. Nothing on the host changes.

use std::collections::BTreeSet;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::context::{Reader, require};
use super::kubeadm_config;
use crate::decide::host_change::Files;
use crate::formats::sections::from_base64;
use crate::layout::kubeadm::certificates::Server;
use crate::layout::paths::KUBERNETES_DIR;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::shell::script;

/// kubeadm sees only `given`, which must all be under its own directory. Gives those files and its own, afterwards.
pub async fn run(cx: &Reader<'_>, cluster: &Value, given: &Files, commands: &[String]) -> Result<Files> {
    run_at(cx, None, cluster, given, commands).await
}

/// `address` takes the place of the one that the API server advertises.
async fn run_at(
    cx: &Reader<'_>,
    address: Option<IpAddr>,
    cluster: &Value,
    given: &Files,
    commands: &[String],
) -> Result<Files> {
    let host = cx.host()?;
    let facts = cx.facts().await?;
    let mut cluster = cluster.clone();
    cluster["certificatesDir"] = facts.layout.pki_dir.into();
    let config = (format!("{KUBERNETES_DIR}/.config"), kubeadm_config::at(&facts, address, &cluster));
    let mut lines = String::new();
    for (path, text) in given.clone().into_iter().chain([config]) {
        require(path.starts_with(&format!("{KUBERNETES_DIR}/")), || format!("{path} is outside {KUBERNETES_DIR}"))?;
        lines += &format!("{} {}\n", BASE64_STANDARD.encode(path), BASE64_STANDARD.encode(text));
    }
    let exit = cx.inspect(script!("scripts/kubeadm-preview.sh", COMMANDS = commands.join("\n")).stdin(lines)).await?;
    // Its output holds keys, so no fault may quote that.
    if exit.rc != 0 {
        let said = exit.stderr.lines().filter(|line| !line.starts_with('[') && !line.starts_with("To see the stack"));
        return Err(Fault::new(format!("kubeadm on {} fails: {}", host.name, Vec::from_iter(said).join("\n"))));
    }
    let decode = |encoded: &str| String::from_utf8_lossy(&from_base64(encoded)).into_owned();
    let pairs = exit.stdout.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs.map(|(path, text)| (decode(path), decode(text))).collect())
}

/// A new certificate with these names, and its key. `pki` has the host's CAs.
pub async fn certificate(
    cx: &Reader<'_>,
    pki: &Files,
    server: Server,
    names: &BTreeSet<String>,
    new_address: Option<IpAddr>,
) -> Result<Files> {
    let facts = cx.facts().await?;
    let path = |name: &str, extension: &str| format!("{}/{name}.{extension}", facts.layout.pki_dir);
    let mut given = Files::new();
    for path in ["crt", "key"].map(|extension| path(server.ca(), extension)) {
        let missing = || {
            Fault::new(format!("a certificate must be issued, but there is no {path}"))
                .hint("with an external CA, have that CA issue the certificate first")
        };
        given.insert(path.clone(), pki.get(&path).ok_or_else(missing)?.clone());
    }
    let mut cluster = kubeadm_config::of_cluster(cx, &facts).await;
    // kubeadm would add its name, which may be one that is given up.
    cluster["controlPlaneEndpoint"].take();
    *server.names_in(&mut cluster) = Value::from_iter(names.iter().cloned());
    let mut made = run_at(cx, new_address, &cluster, &given, &[format!("init phase certs {}", server.phase())]).await?;
    made.retain(|path, _| !given.contains_key(path));
    require(made.len() == 2, || format!("kubeadm has not made {}", path(server.file(), "crt")))?;
    Ok(made)
}
