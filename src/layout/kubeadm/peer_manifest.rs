//! A new host's manifest, made from a peer's text. The peer's hand edits and comments are kept.

use super::manifest_patches::OWN_ADDRESS;
use crate::formats::address::{Address, moved};
use crate::formats::manifest;
use crate::model::fault::Result;
use crate::model::yaml::edit::{Editor, Path, Scalar};

const CLIENT_URLS: &str = "kubeadm.kubernetes.io/etcd.advertise-client-urls";
const API_ENDPOINT: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];

pub fn etcd(peers: &str, name: &str, address: &str) -> Result<String> {
    at_address(&manifest::with_flag(peers, "name", Some(name), "advertise-client-urls")?, address)
}

/// Any pod of the control plane, for a host with this address.
pub fn at_address(peers: &str, address: &str) -> Result<String> {
    let mut text = peers.to_owned();
    for (flag, value) in manifest::flags(peers).unwrap_or_default().0 {
        if OWN_ADDRESS.contains(&flag.as_str()) {
            text = manifest::with_flag(&text, &flag, Some(&moved(&value, address)), &flag)?;
        }
    }
    let mut editor = Editor::new(&text)?;
    let probe_hosts = PROBES.map(|probe| Path::of(&["spec", "containers", "0", probe, "httpGet", "host"]));
    for path in probe_hosts.into_iter().chain([Path::of(&["metadata", "annotations", CLIENT_URLS])]) {
        let own = moved(editor.text_at(&path), address);
        if own != editor.text_at(&path) {
            editor.set(&path, Scalar::Plain(&own))?;
        }
    }
    let endpoint = Path::of(&["metadata", "annotations", API_ENDPOINT]);
    if let Ok(old) = Address::parse(editor.text_at(&endpoint)) {
        editor.set(&endpoint, Scalar::Plain(&Address { host: address.to_owned(), ..old }.to_string()))?;
    }
    Ok(editor.into_text())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_and_the_own_address_change() {
        let pod = |name: &str, address: &str| {
            format!(
                "metadata:
  annotations:
    {CLIENT_URLS}: https://{address}:2379
spec:
  containers:
  - command: # tuned by hand
    - etcd
    - --advertise-client-urls=https://{address}:2379
    - --listen-client-urls=https://127.0.0.1:2379,https://{address}:2379
    - --name={name}
    - --experimental-distributed-tracing-address=10.0.0.1:4317
    livenessProbe:
      httpGet:
        host: {address}
    startupProbe:
      httpGet:
        host: 127.0.0.1
"
            )
        };
        assert_eq!(etcd(&pod("infra0", "10.0.0.1"), "e4", "10.0.0.4").unwrap(), pod("e4", "10.0.0.4"));
    }
}
