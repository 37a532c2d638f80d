//! The script that reads a host's facts, and the parser of what it prints.

use std::collections::BTreeMap;

use super::api::ApiFacts;
use super::etcd::{EtcdFacts, pod_client_files};
use super::host::HostFacts;
use crate::formats::address::{API_PORT, Address};
use crate::formats::certificate::Credentials;
use crate::formats::flags::Flags;
use crate::formats::kubeconfig::Kubeconfig;
use crate::formats::manifest;
use crate::formats::restore_marker::RestoreMarker;
use crate::formats::sections::Sections;
use crate::layout::Layout;
use crate::layout::distribution::marker_paths;
use crate::layout::kubeadm::API_SERVER;
use crate::layout::kubeadm::certificates::RETIRED_CAS;
use crate::layout::kubespray::etcd_service::{self, Service};
use crate::layout::kubespray::local_proxy::proxy_manifests;
use crate::layout::kubespray::{ETCD_ENV_FILE, KUBESPRAY_PKI};
use crate::layout::paths::{ADMIN_KUBECONFIG, KUBEADM_PKI, disabled_manifest_path, manifest_path};
use crate::layout::rke2::RKE2_ADMIN_KUBECONFIG;
use crate::shell::{Script, script};

fn ca_path(pki_dir: &str) -> String {
    format!("{pki_dir}/ca.crt")
}

/// A stopped pod's manifest counts if there is no other.
fn manifest_of<'a>(sections: &'a Sections, pod: &str) -> &'a str {
    sections.get(&manifest_path(pod)).or(sections.get(&disabled_manifest_path(pod))).unwrap_or_default()
}

fn credentials(sections: &Sections, names: [impl AsRef<str>; 3]) -> Credentials {
    let [ca, certificate, key] = names.map(|name| sections.get(name.as_ref()).unwrap_or_default().to_owned());
    Credentials { ca, certificate, key }
}

fn etcd(sections: &Sections, layout: &Layout) -> Option<EtcdFacts> {
    let of_pod = EtcdFacts::of_pod(manifest_of(sections, "etcd"), credentials(sections, pod_client_files()));
    if let Some(pod) = of_pod {
        let deployment = layout.etcd.unwrap_or(pod.deployment);
        return Some(EtcdFacts { deployment, has_ca_key: sections.has("etcd-pod-ca-key"), ..pod });
    }
    let service = Service {
        unit: sections.get("etcd-unit").unwrap_or_default().to_owned(),
        program: sections.text("etcd-program").to_owned(),
        wrapper: sections.get("etcd-wrapper").map(str::to_owned),
    };
    let credentials = credentials(sections, ["etcd-ca", "etcd-certificate", "etcd-key"]);
    let facts =
        EtcdFacts::of_service(sections.get("etcd-settings")?, service, sections.text("etcd-version"), credentials)?;
    Some(EtcdFacts { has_ca_key: sections.has("etcd-ca-key"), ..facts })
}

fn api(manifest: &str, credentials: Option<Credentials>) -> Option<ApiFacts> {
    let flags = manifest::flags(manifest)?;
    let port = flags.get("secure-port").and_then(|port| port.parse().ok()).unwrap_or(API_PORT);
    Some(ApiFacts {
        address: Address { host: flags.get("advertise-address")?.to_owned(), port },
        image: manifest::image(manifest)?,
        flags,
        manifest: manifest.to_owned(),
        credentials: credentials?,
    })
}

fn rke2_access(sections: &Sections) -> Option<(Address, Credentials)> {
    let kubeconfig = Kubeconfig::parse(sections.get(RKE2_ADMIN_KUBECONFIG)?);
    Some((Address::parse(kubeconfig.server()?).ok()?, kubeconfig.credentials(&kubeconfig.ca())?))
}

impl HostFacts {
    pub fn script() -> Script {
        let mut files = vec![ca_path(KUBEADM_PKI), ca_path(KUBESPRAY_PKI)];
        files.extend([KUBEADM_PKI, KUBESPRAY_PKI].map(|pki_dir| format!("{pki_dir}/{RETIRED_CAS}")));
        for pod in ["etcd", API_SERVER] {
            files.extend([manifest_path(pod), disabled_manifest_path(pod)]);
        }
        files.extend(pod_client_files());
        files.extend([ADMIN_KUBECONFIG, RKE2_ADMIN_KUBECONFIG].map(str::to_owned));
        files.extend(proxy_manifests().map(str::to_owned));
        script!("facts.sh", PATHS = marker_paths(), FILES = files.join(" "))
    }

    /// Those of a host of which only files are left. `service` is its etcd service, with the version.
    pub fn of_files(
        files: &BTreeMap<String, String>,
        kubelet_flags: &Flags,
        service: Option<(&Service, &str)>,
    ) -> Self {
        let mut texts = files.clone();
        let mut add = |name: &str, text: &str| drop(texts.insert(name.to_owned(), text.to_owned()));
        add("paths", &files.keys().map(|path| format!("{path}\n")).collect::<String>());
        add(
            "kubelet-flags",
            &kubelet_flags.0.iter().map(|(name, value)| format!("--{name}={value}\n")).collect::<String>(),
        );
        if let Some(((service, version), settings)) = service.zip(files.get(ETCD_ENV_FILE)) {
            let ca = etcd_service::flags(settings).get("trusted-ca-file").and_then(|path| files.get(path));
            add("etcd-settings", settings);
            add("etcd-ca", ca.map_or("", String::as_str));
            add("etcd-unit", &service.unit);
            add("etcd-program", &service.program);
            add("etcd-version", &format!("etcd Version: {version}"));
            service.wrapper.iter().for_each(|wrapper| add("etcd-wrapper", wrapper));
        }
        Self::parse(&texts.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect(), 0.0)
    }

    /// `now` is this machine's clock, in seconds since 1970.
    pub fn parse(sections: &Sections, now: f64) -> Self {
        let ca = sections.get(&ca_path(KUBESPRAY_PKI)).or(sections.get(&ca_path(KUBEADM_PKI))).unwrap_or_default();
        let admin = Kubeconfig::parse(sections.get(ADMIN_KUBECONFIG).unwrap_or_default());
        let api = api(manifest_of(sections, API_SERVER), admin.credentials(ca));
        let own_access = api.as_ref().map(|api| (api.address.clone(), api.credentials.clone()));
        let kubelet_flags = Flags::of_text(sections.text("kubelet-flags"));
        let layout = Layout::detect(&sections.lines("paths"), api.as_ref(), &kubelet_flags);
        let leftovers = [sections.lines("leftovers"), sections.lines(&format!("leftovers in {}", layout.pki_dir))];
        // A `date` without `%N` prints those characters.
        let clock = sections.text("clock").trim_end_matches(['N', '%']).parse::<f64>().ok();
        Self {
            hostname: sections.text("hostname").to_lowercase(),
            addresses: sections.lines("addresses"),
            architecture: sections.text("architecture").to_owned(),
            clock_offset: clock.filter(|clock| clock.is_finite()).map_or(0.0, |clock| clock - now),
            etcd: etcd(sections, &layout),
            retired_cas: sections.get(&format!("{}/{RETIRED_CAS}", layout.pki_dir)).unwrap_or_default().to_owned(),
            layout,
            ca: ca.to_owned(),
            kubelet_ca: sections.get("kubelet-ca").unwrap_or_default().to_owned(),

            api,
            admin_access: own_access.or_else(|| rke2_access(sections)),
            proxy: proxy_manifests().into_iter().rev().find_map(|path| sections.get(path)).map(str::to_owned),
            kubelet_flags,
            kubelet_command: sections.lines("kubelet-command"),
            etcd_fence: sections.lines("etcd-fence"),
            kubelet_is_active: sections.text("kubelet") == "active",
            leftovers: leftovers.concat(),
            endpoint: admin.server().and_then(|server| Address::parse(server).ok()),
            restore_markers: RestoreMarker::parse_all(sections.text("restores")),
            unfinished_restore: sections.text("unfinished-restore").split_whitespace().next().map(str::to_owned),
        }
    }
}
