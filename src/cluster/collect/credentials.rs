//! Finds the credentials and the copies of etcd's data on a host.

use crate::cluster::Cluster;
use crate::cluster::sections::read_sections;
use crate::decide::node::credentials::{Credential, HeldSecrets, Kind, original_path};
use crate::formats::certificate::key_pins;
use crate::formats::sections::from_base64;
use crate::model::fault::Result;

/// `ca` is the cluster's CA certificate, and `named` are further files to look at.
pub async fn read(cluster: &Cluster, host: &str, ca: &str, named: &[String]) -> Result<HeldSecrets> {
    let machine = cluster.fleet.host(host)?;
    let script = machine.state_dir() + include_str!("../scripts/credentials.sh");
    let sections = read_sections(&machine, &script, &[("paths", &named.join("\n"))]).await?;
    let text = |name: &str| sections.get(name).map_or("", |text| text.trim());
    let pins = key_pins(ca);
    let is_ours = |line: &&str| {
        let pem = from_base64(line.rsplit([' ', '"', ':']).next().unwrap_or_default());
        key_pins(&String::from_utf8_lossy(&pem)).iter().any(|pin| pins.contains(pin))
    };
    let credential = |(heading, body): (&String, &String)| {
        let (kind, path) = heading.split_once(' ')?;
        let kind = match kind {
            "key" => Kind::Key,
            "encryption" => Kind::EncryptionConfig,
            "archive" => Kind::Archive,
            "kubeconfig" => Kind::Kubeconfig {
                clusters: body.lines().filter(|line| line.starts_with("server")).count(),
                ours: body.lines().skip(1).filter(is_ours).count(),
            },
            _ => Kind::Token,
        };
        let original_path = original_path(path, text("state")).unwrap_or(path.to_owned());
        Some(Credential { path: path.to_owned(), original_path, kind, sha256: body.lines().next()?.to_owned() })
    };
    let mut credentials: Vec<Credential> = sections.iter().filter_map(credential).collect();
    credentials.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(HeldSecrets { credentials, data: text("data").lines().map(str::to_owned).collect() })
}
