//! How one host runs its etcd member: as kubeadm's static pod, or as a service.

use crate::formats::address::{Address, is_loopback};
use crate::formats::certificate::Credentials;
use crate::formats::flags::Flags;
use crate::formats::manifest;
use crate::formats::version::{self, Version};
use crate::layout::etcd::EtcdDeployment;
use crate::layout::kubespray::etcd_service::{self, Service};
use crate::layout::paths::{DEFAULT_ETCD_DIR, KUBEADM_PKI};
use crate::model::fault::Result;

#[derive(Clone)]
pub struct EtcdFacts {
    /// Where it tells clients to go.
    pub client: Address,
    pub name: String,
    pub peer_url: String,
    /// On the host, which is not where a container sees it.
    pub data_dir: String,
    /// `None` if it is a program of the host.
    pub image: Option<String>,
    /// Empty if it is not known.
    pub version: String,
    pub flags: Flags,
    /// The pod's manifest, or the service's environment file.
    pub settings: String,
    pub deployment: EtcdDeployment,
    /// Set if it is deployed with systemd.
    pub service: Option<Service>,
    pub credentials: Credentials,
    /// Whether the key of etcd's CA is on its host.
    pub has_ca_key: bool,
}

/// The CA, the certificate and the key with which kubeadm's etcd is checked.
pub(super) fn pod_client_files() -> [String; 3] {
    ["ca.crt", "healthcheck-client.crt", "healthcheck-client.key"].map(|name| format!("{KUBEADM_PKI}/etcd/{name}"))
}

impl EtcdFacts {
    fn new(settings: &str, flags: Flags, image: Option<String>, credentials: Credentials) -> Option<Self> {
        Some(Self {
            client: Address::parse(flags.get("advertise-client-urls")?.split(',').next()?).ok()?,
            name: flags.get("name").unwrap_or("default").to_owned(),
            peer_url: flags.get("initial-advertise-peer-urls").unwrap_or_default().to_owned(),
            data_dir: flags.get("data-dir").unwrap_or(DEFAULT_ETCD_DIR).to_owned(),
            version: image.as_deref().map(version::tag).unwrap_or_default().to_owned(),
            settings: settings.to_owned(),
            deployment: EtcdDeployment::StaticPod,
            service: None,
            has_ca_key: false,
            image,
            flags,
            credentials,
        })
    }

    pub fn of_pod(manifest: &str, credentials: Credentials) -> Option<Self> {
        let facts = Self::new(manifest, manifest::flags(manifest)?, Some(manifest::image(manifest)?), credentials)?;
        Some(Self { data_dir: manifest::host_path(manifest, &facts.data_dir).unwrap_or(facts.data_dir), ..facts })
    }

    /// `version` is the word of a program that is no wrapper. `None` unless the service is as Kubespray makes it.
    pub fn of_service(settings: &str, service: Service, version: &str, credentials: Credentials) -> Option<Self> {
        let flags = etcd_service::flags(settings);
        flags.get("data-dir").and(flags.get("initial-advertise-peer-urls")).and(flags.get("trusted-ca-file"))?;
        let facts = Self::new(settings, flags, service.image().map(str::to_owned), credentials)?;
        let version = if facts.image.is_some() { &facts.version } else { version.strip_prefix("etcd Version:")? };
        Some(Self {
            version: version.trim().to_owned(),
            deployment: EtcdDeployment::Systemd,
            service: Some(service),
            ..facts
        })
    }

    /// etcd 3.5.0 to 3.5.2 can lose committed writes when it is killed. An unknown version may be one of them.
    pub fn survives_kill(&self) -> bool {
        Version::find(&self.version)
            .is_some_and(|version| !(Version::new(3, 5, 0)..=Version::new(3, 5, 2)).contains(&version))
    }

    /// Where it listens for its peers.
    pub fn peer_listener(&self) -> Option<Address> {
        Address::parse(self.flags.get("listen-peer-urls")?.split(',').next()?).ok()
    }

    pub fn peer_port(&self) -> Option<u16> {
        Some(self.peer_listener()?.port)
    }

    /// Where its own host reaches it. An advertised address may be a floating one, which does not lead back there.
    pub fn local(&self) -> Address {
        let listened = self.flags.get("listen-client-urls").unwrap_or_default().split(',');
        let mut secure = listened.filter(|url| url.starts_with("https:")).filter_map(|url| Address::parse(url).ok());
        let loopback = secure.find(|address| self.deployment == EtcdDeployment::Systemd && is_loopback(&address.host));
        loopback.unwrap_or(self.client.clone())
    }

    /// The paths of a CA, a certificate and a key with which its own host is its client.
    pub fn client_files(&self) -> [String; 3] {
        match self.deployment {
            EtcdDeployment::StaticPod | EtcdDeployment::StandalonePod => pod_client_files(),
            EtcdDeployment::Systemd => ["trusted-ca-file", "peer-cert-file", "peer-key-file"]
                .map(|flag| self.flags.get(flag).unwrap_or_default().to_owned()),
        }
    }

    /// The directory of its CA and certificates.
    pub fn certificate_dir(&self) -> &str {
        self.flags.get("trusted-ca-file").and_then(|path| path.rsplit_once('/')).map_or("", |(directory, _)| directory)
    }

    /// Where the key of etcd's CA is, on a host that has it.
    pub fn ca_key_path(&self) -> String {
        match self.deployment {
            EtcdDeployment::StaticPod | EtcdDeployment::StandalonePod => format!("{KUBEADM_PKI}/etcd/ca.key"),
            EtcdDeployment::Systemd => format!("{}/{}", self.certificate_dir(), etcd_service::CA_KEY),
        }
    }

    /// Its settings, changed so that it joins these members.
    pub fn joining(&self, initial_cluster: &str) -> Result<String> {
        self.deployment.joining(&self.settings, initial_cluster)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(tag: &str, host_path: &str) -> EtcdFacts {
        let manifest = format!(
            "spec:
  containers:
  - image: etcd:{tag}
    command: [etcd, --advertise-client-urls=https://10.0.0.1:2379, --data-dir=/var/lib/etcd]
    volumeMounts: [{{name: data, mountPath: /var/lib/etcd}}]
  volumes: [{{name: data, hostPath: {{path: {host_path}}}}}]"
        );
        EtcdFacts::of_pod(&manifest, Credentials::default()).unwrap()
    }

    #[test]
    fn the_data_is_where_the_volume_says() {
        assert_eq!(pod("3.5.16-0", "/mnt/ssd/etcd").data_dir, "/mnt/ssd/etcd");
        assert_eq!(pod("3.5.16-0", "/var/lib/etcd").data_dir, "/var/lib/etcd");
    }

    #[test]
    fn only_versions_that_are_known_to_survive_it_may_be_killed() {
        let cases = [("3.4.13-0", true), ("3.5.0-0", false), ("v3.5.2", false), ("3.5.3-0", true), ("latest", false)];
        for (tag, survives) in cases {
            assert_eq!(pod(tag, "/data").survives_kill(), survives, "{tag}");
        }
    }
}
