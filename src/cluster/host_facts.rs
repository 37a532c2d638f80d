//! Reads a host's facts.

use super::clock::local_clock;
use super::sections::read_sections;
use crate::formats::address::{API_PORT, Address};
use crate::formats::certificate::Credentials;
use crate::formats::flags::Flags;
use crate::formats::kubeconfig::{admin_credentials, embedded_ca};
use crate::formats::restore_marker::RestoreMarker;
use crate::formats::{manifest, repoint};
use crate::layout::facts::api::ApiFacts;
use crate::layout::facts::etcd::EtcdFacts;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::etcd_service::Service;
use crate::model::fault::Result;
use crate::transport::host::Host;

impl HostFacts {
    pub async fn read(host: &Host) -> Result<Self> {
        let sections = read_sections(host, &(host.state_dir() + include_str!("scripts/facts.sh")), &[]).await?;
        let text = |name: &str| sections.get(name).map_or("", String::as_str);
        let lines = |name: &str| text(name).lines().filter(|line| !line.is_empty()).map(str::to_owned).collect();
        let manifest = |pod: &str| {
            let live = sections.get(&format!("manifests/{pod}.yaml"));
            live.map_or(text(&format!("stopped-manifests/{pod}.yaml")), String::as_str)
        };
        let credentials = |names: [&str; 3]| {
            let [ca, certificate, key] = names.map(|name| text(name).to_owned());
            Credentials { ca, certificate, key }
        };
        let of_pod = ["pki/etcd/ca.crt", "pki/etcd/healthcheck-client.crt", "pki/etcd/healthcheck-client.key"];
        let service = Service {
            unit: text("etcd-unit").to_owned(),
            program: text("etcd-program").trim().to_owned(),
            wrapper: sections.get("etcd-wrapper").cloned(),
            has_ca_key: sections.contains_key("etcd-ca-key"),
        };
        let etcd = EtcdFacts::of_pod(manifest("etcd"), credentials(of_pod)).or_else(|| {
            let credentials = credentials(["etcd-ca", "etcd-certificate", "etcd-key"]);
            EtcdFacts::of_service(text("etcd-settings"), service, text("etcd-version"), credentials)
        });
        let clock =
            text("clock").trim().trim_end_matches(['N', '%']).parse::<f64>().ok().filter(|clock| clock.is_finite());
        Ok(Self {
            hostname: text("hostname").trim().to_lowercase(),
            addresses: lines("addresses"),
            architecture: text("architecture").trim().to_owned(),
            pki_dir: text("pki-dir").trim().to_owned(),
            proxy: sections.get("proxy").cloned(),
            clock_offset: clock.map_or(0.0, |clock| clock - local_clock()),
            ca: text("pki/ca.crt").to_owned(),
            kubelet_ca: text("kubelet-ca").to_owned(),
            etcd,
            api: manifest::flags(manifest("kube-apiserver")).and_then(|flags| {
                let port = flags.get("secure-port").and_then(|port| port.parse().ok()).unwrap_or(API_PORT);
                let address = Address { host: flags.get("advertise-address")?.to_owned(), port };
                Some(ApiFacts {
                    address,
                    image: manifest::image(manifest("kube-apiserver"))?,
                    flags,
                    manifest: manifest("kube-apiserver").to_owned(),
                    credentials: admin_credentials(text("admin.conf"), text("pki/ca.crt"))?,
                })
            }),
            rke2_api: repoint::servers(text("rke2.yaml"))
                .into_iter()
                .next()
                .zip(admin_credentials(text("rke2.yaml"), &embedded_ca(text("rke2.yaml")))),
            kubelet_flags: Flags::of_text(text("kubelet-flags")),
            kubelet_command: lines("kubelet-command"),
            etcd_fence: lines("etcd-fence"),
            kubelet_is_active: text("kubelet").trim() == "active",
            leftovers: lines("leftovers"),
            endpoint: repoint::servers(text("admin.conf")).into_iter().next(),
            restore_markers: RestoreMarker::parse_all(text("restores")),
            unfinished_restore: text("unfinished-restore").split_whitespace().next().map(str::to_owned),
        })
    }
}
