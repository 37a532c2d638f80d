//! What one host holds of a cluster, read in a single round trip.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::address::{API_PORT, Address, is_loopback};
use super::release::{self, Version};
use super::supersession::Supersession;
use crate::model::digest::random_word;
use crate::model::fault::{Fault, Result};
use crate::model::{Value, secrets, yaml};
use crate::transport::host::{Command, Host};
use crate::transport::tls::Credentials;

pub const KUBERNETES_DIR: &str = "/etc/kubernetes";
pub const DEFAULT_ETCD_DIR: &str = "/var/lib/etcd";
/// kubeadm tells Docker by this very path.
pub const DOCKERSHIM: &str = "/var/run/dockershim.sock";

#[derive(Clone, Default)]
pub struct HostFacts {
    pub hostname: String,
    pub addresses: Vec<String>,
    /// How many seconds its clock is ahead of this machine's.
    pub clock_offset: f64,
    /// The cluster's CA certificate, as this host has it.
    pub ca: String,
    /// The one that its kubelet verifies the API against.
    pub kubelet_ca: String,
    pub etcd: Option<EtcdFacts>,
    pub api: Option<ApiFacts>,
    pub kubelet_flags: Flags,
    pub kubelet_is_active: bool,
    /// Files that show that the host is, or was, part of a cluster.
    pub leftovers: Vec<String>,
    /// Where admin.conf points.
    pub endpoint: Option<Address>,
    pub supersessions: Vec<Supersession>,
    /// The run, from its swap to its end.
    pub unfinished_restore: Option<String>,
}

#[derive(Clone)]
pub struct EtcdFacts {
    pub client: Address,
    pub name: String,
    pub peer_url: String,
    pub data_dir: String,
    pub image: String,
    pub flags: Flags,
    pub manifest: String,
    pub credentials: Credentials,
}

impl EtcdFacts {
    pub(super) fn of(manifest: &str, credentials: Credentials) -> Option<Self> {
        let flags = Flags::of_manifest(manifest)?;
        Some(Self {
            client: Address::parse(flags.get("advertise-client-urls")?.split(',').next()?).ok()?,
            name: flags.get("name").unwrap_or("default").to_owned(),
            peer_url: flags.get("initial-advertise-peer-urls").unwrap_or_default().to_owned(),
            data_dir: flags.get("data-dir").unwrap_or(DEFAULT_ETCD_DIR).to_owned(),
            image: image(manifest)?,
            flags,
            manifest: manifest.to_owned(),
            credentials,
        })
    }

    /// The image's tag; empty if it has none.
    pub fn version(&self) -> &str {
        release::tag(&self.image)
    }
}

fn container(manifest: &str) -> Option<Value> {
    Some(yaml::parse("", manifest).ok()?.value().pointer("/spec/containers/0")?.clone())
}

fn image(manifest: &str) -> Option<String> {
    Some(container(manifest)?["image"].as_str().unwrap_or_default().to_owned())
}

#[derive(Clone)]
pub struct ApiFacts {
    pub address: Address,
    pub image: String,
    pub flags: Flags,
    pub manifest: String,
    pub credentials: Credentials,
}

impl ApiFacts {
    /// A stacked member whose manifest is lost still has its API server pointing at its own host.
    pub fn has_external_etcd(&self) -> bool {
        let servers = self.flags.get("etcd-servers").unwrap_or_default().split(',');
        let hosts: Vec<String> = servers.filter_map(|url| Some(Address::parse(url).ok()?.host)).collect();
        !hosts.is_empty() && hosts.iter().all(|host| !is_loopback(host) && *host != self.address.host)
    }
}

/// A program's `--name=value` arguments.
#[derive(Clone, Debug, Default)]
pub struct Flags(pub Vec<(String, String)>);

impl Flags {
    fn of<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let pairs = words.filter_map(|word| word.split_once("--")?.1.split_once('='));
        Self(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    pub(super) fn of_manifest(manifest: &str) -> Option<Self> {
        let container = container(manifest)?;
        Some(Self::of(
            ["command", "args"].iter().filter_map(|key| container[key].as_array()).flatten().filter_map(Value::as_str),
        ))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(flag, _)| flag == name).map(|(_, value)| value.as_str())
    }
}

/// Runs a script that prints named sections, and gives them by name.
pub async fn read_sections(host: &Host, script: &str, variables: &[(&str, &str)]) -> Result<HashMap<String, String>> {
    let mark = random_word(16);
    let command = Command::script(script, &[variables, &[("mark", &mark)]].concat());
    let output = host.probe(&command).await?.ok(&format!("{}: looking at the host", host.name))?;
    let parts = output
        .split(&format!("\n{mark} "))
        .filter_map(|part| part.split_once('\n'))
        .map(|(name, body)| (name.into(), body.into()))
        .collect();
    Ok(parts)
}

impl HostFacts {
    pub(super) async fn read(host: &Host) -> Result<Self> {
        let sections = read_sections(host, &(host.state_dir() + include_str!("scripts/facts.sh")), &[]).await?;
        let text = |name: &str| sections.get(name).map_or("", String::as_str);
        let lines = |name: &str| text(name).lines().filter(|line| !line.is_empty()).map(str::to_owned).collect();
        let manifest = |pod: &str| {
            let live = sections.get(&format!("manifests/{pod}.yaml"));
            live.map_or(text(&format!("stopped-manifests/{pod}.yaml")), String::as_str)
        };
        let [ca, certificate, key] = ["ca.crt", "healthcheck-client.crt", "healthcheck-client.key"]
            .map(|file| text(&format!("pki/etcd/{file}")).to_owned());
        let clock =
            text("clock").trim().trim_end_matches(['N', '%']).parse::<f64>().ok().filter(|clock| clock.is_finite());
        Ok(Self {
            hostname: text("hostname").trim().to_lowercase(),
            addresses: lines("addresses"),
            clock_offset: clock.map_or(0.0, |clock| clock - local_clock()),
            ca: text("pki/ca.crt").to_owned(),
            kubelet_ca: text("kubelet-ca").to_owned(),
            etcd: EtcdFacts::of(manifest("etcd"), Credentials { ca, certificate, key }),
            api: Flags::of_manifest(manifest("kube-apiserver")).and_then(|flags| {
                let port = flags.get("secure-port").and_then(|port| port.parse().ok()).unwrap_or(API_PORT);
                let address = Address { host: flags.get("advertise-address")?.to_owned(), port };
                Some(ApiFacts {
                    address,
                    image: image(manifest("kube-apiserver"))?,
                    flags,
                    manifest: manifest("kube-apiserver").to_owned(),
                    credentials: admin_credentials(text("admin.conf"), text("pki/ca.crt"))?,
                })
            }),
            kubelet_flags: Flags::of(text("kubelet-flags").split(|c: char| c.is_whitespace() || c == '"')),
            kubelet_is_active: text("kubelet").trim() == "active",
            leftovers: lines("leftovers"),
            endpoint: super::repoint::servers(text("admin.conf")).into_iter().next(),
            supersessions: Supersession::parse_all(text("restores")),
            unfinished_restore: text("unfinished-restore").split_whitespace().next().map(str::to_owned),
        })
    }

    /// Seconds since 1970, by this host's clock.
    pub fn clock(&self) -> f64 {
        local_clock() + self.clock_offset
    }

    pub fn is_blank(&self) -> bool {
        self.leftovers.is_empty()
    }

    pub fn has_joined(&self) -> bool {
        self.leftovers.iter().any(|path| path.ends_with("/kubelet.conf"))
    }

    /// The socket of its kubelet's runtime; empty if that is not known.
    pub fn runtime_socket(&self) -> &str {
        let version = self.api.as_ref().and_then(|api| Version::find(release::tag(&api.image)));
        let is_remote = self.kubelet_flags.get("container-runtime") == Some("remote");
        match version.is_some_and(Version::has_dockershim) && !is_remote {
            true => DOCKERSHIM,
            false => {
                self.kubelet_flags.get("container-runtime-endpoint").unwrap_or_default().trim_start_matches("unix://")
            }
        }
    }

    pub fn etcd_dir(&self) -> &str {
        self.etcd.as_ref().map_or(DEFAULT_ETCD_DIR, |etcd| &etcd.data_dir)
    }

    /// The whole key in etcd of something that the API server stores.
    pub fn etcd_key(&self, end: &str) -> String {
        let prefix = self.api.as_ref().and_then(|api| api.flags.get("etcd-prefix")).unwrap_or("registry");
        format!("/{}{end}", prefix.trim_matches('/'))
    }

    /// Whether its own API server is the one that clients use.
    pub fn is_endpoint(&self) -> bool {
        self.api.as_ref().is_some_and(|api| Some(&api.address) == self.endpoint.as_ref())
    }

    pub fn runs_etcd_as_service(&self) -> bool {
        self.etcd.is_none() && self.leftovers.iter().any(|path| path == "/etc/etcd.env")
    }

    pub fn stacked_etcd(&self, host: &str) -> Result<&EtcdFacts> {
        self.etcd.as_ref().ok_or_else(|| self.no_etcd(host))
    }

    pub(super) fn no_etcd(&self, host: &str) -> Fault {
        match self.runs_etcd_as_service() {
            true => Fault::new(format!("{host} runs etcd as a systemd service, as Kubespray sets it up"))
                .hint("only kubeadm's stacked etcd is supported"),
            false => Fault::new(format!("{host} has no etcd manifest in {KUBERNETES_DIR}/manifests")),
        }
    }
}

fn local_clock() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

fn admin_credentials(kubeconfig: &str, ca: &str) -> Option<Credentials> {
    let config = yaml::parse("", kubeconfig).ok()?.value();
    let decode = |key: &str| {
        let encoded = config["users"].as_array()?.iter().find_map(|entry| entry["user"][key].as_str())?;
        String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
    };
    let key = decode("client-key-data").inspect(|key| secrets::remember(&BASE64_STANDARD.encode(key)))?;
    Some(Credentials { ca: ca.to_owned(), certificate: decode("client-certificate-data")?, key })
}
