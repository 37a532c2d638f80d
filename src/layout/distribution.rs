//! What installed each host, told by the files that it leaves there.

use std::collections::BTreeMap;

use super::etcd::EtcdDeployment;
use super::kubespray::KUBESPRAY_CA;
use super::paths::KUBELET_KUBECONFIG;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;
use crate::shell::{Script, script};

/// The first that a host has decides. A machine that is being moved to Rancher may still have kubeadm's files.
const MARKERS: [(&str, Distribution); 20] = [
    ("/etc/rancher/rke2", Distribution::Rke2),
    ("/etc/systemd/system/k3s.service", Distribution::K3s),
    ("/etc/systemd/system/k3s-agent.service", Distribution::K3s),
    ("/etc/rancher/k3s/config.yaml.d/50-rancher.yaml", Distribution::K3s),
    ("/etc/rancher/agent", Distribution::RancherAgent),
    ("/etc/systemd/system/rancher-system-agent.service", Distribution::RancherAgent),
    ("/etc/kubernetes/kubelet.conf", Distribution::Kubeadm),
    ("/etc/kubernetes/admin.conf", Distribution::Kubeadm),
    ("/etc/etcd.env", Distribution::Kubeadm),
    ("/etc/etcd.env.stopped", Distribution::Kubeadm),
    ("/etc/kubernetes/ssl/kube-ca.pem", Distribution::Rke1),
    ("/opt/rke/etc/kubernetes", Distribution::Rke1),
    ("/etc/kubernetes/manifests/etcd.yaml", Distribution::Kubeadm),
    ("/etc/kubernetes/stopped-manifests/etcd.yaml", Distribution::Kubeadm),
    ("/etc/kubernetes/pki/ca.key", Distribution::Kubeadm),
    // These may be left over from a trial, so they count only where there is nothing else.
    ("/etc/rancher/k3s", Distribution::K3s),
    ("/var/lib/rancher/k3s", Distribution::K3s),
    ("/var/lib/k0s", Distribution::K0s),
    ("/var/snap/microk8s", Distribution::MicroK8s),
    ("/etc/systemd/system/kube-apiserver.service", Distribution::Handmade),
];

/// The paths that tell a host's layout, with spaces between them.
pub fn marker_paths() -> String {
    MARKERS.map(|(path, _)| path).join(" ") + " " + KUBESPRAY_CA
}

/// Prints those of them that exist. It needs no root.
pub fn marker_script() -> Script {
    script!("markers.sh", PATHS = marker_paths())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Kubeadm,
    /// It runs kubeadm, and adds files of its own.
    Kubespray,
    Rke1,
    Rke2,
    /// Registered with Rancher, which has yet to install RKE2 or k3s on it.
    RancherAgent,
    K3s,
    K0s,
    MicroK8s,
    Handmade,
}

/// A host's distribution, and the file that shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Installation {
    pub distribution: Distribution,
    marker: &'static str,
}

/// What some hosts were seen to have.
#[derive(Default)]
pub struct Installations {
    /// `None` for a host with no marker, such as a blank one.
    pub hosts: BTreeMap<HostName, Result<Option<Installation>>>,
    /// Whether a host was left out for being slow.
    pub is_partial: bool,
}

impl Distribution {
    fn name(self) -> &'static str {
        match self {
            Self::Kubeadm => "kubeadm",
            Self::Kubespray => "Kubespray",
            Self::Rke1 => "RKE1",
            Self::Rke2 => "RKE2",
            Self::RancherAgent => "Rancher's system agent",
            Self::K3s => "k3s",
            Self::K0s => "k0s",
            Self::MicroK8s => "MicroK8s",
            Self::Handmade => "an unknown layout",
        }
    }

    pub fn is_supported(self) -> bool {
        match self {
            Self::Kubeadm | Self::Kubespray | Self::Rke1 | Self::Rke2 | Self::RancherAgent => true,
            Self::K3s | Self::K0s | Self::MicroK8s | Self::Handmade => false,
        }
    }

    pub fn uses_kubeadm(self) -> bool {
        match self {
            Self::Kubeadm | Self::Kubespray => true,
            Self::Rke1 | Self::Rke2 | Self::RancherAgent | Self::K3s | Self::K0s | Self::MicroK8s | Self::Handmade => {
                false
            }
        }
    }
}

impl Installation {
    pub const OF_CLUSTER_YML: Self =
        Self { distribution: Distribution::Rke1, marker: "the inventory is a cluster.yml" };

    /// `paths` are those of `marker_paths` that the host has.
    pub fn detect(paths: &[String]) -> Option<Self> {
        let exists = |path: &str| paths.iter().any(|other| other == path);
        let (marker, mut distribution) = MARKERS.into_iter().find(|(marker, _)| exists(marker))?;
        let only_runs_etcd =
            EtcdDeployment::detect(exists) == Some(EtcdDeployment::Systemd) && !exists(KUBELET_KUBECONFIG);
        if distribution == Distribution::Kubeadm && (exists(KUBESPRAY_CA) || only_runs_etcd) {
            distribution = Distribution::Kubespray;
        }
        Some(Self { distribution, marker })
    }

    /// Why the commands for kubeadm and Kubespray do not apply to these hosts.
    pub fn refusal(self, hosts: &str) -> Fault {
        let (limit, next) = match self.distribution {
            Distribution::Rke1 => {
                ("this command supports only kubeadm and Kubespray", "use `runbook diagnose`, or RKE's own tools")
            }
            Distribution::Rke2 | Distribution::RancherAgent => {
                ("this command supports only kubeadm and Kubespray", "use `runbook diagnose`, or Rancher's own tools")
            }
            Distribution::Kubeadm
            | Distribution::Kubespray
            | Distribution::K3s
            | Distribution::K0s
            | Distribution::MicroK8s
            | Distribution::Handmade => {
                ("that is not supported", "use its own tools, or `runbook diagnose --kubeconfig FILE` without -i")
            }
        };
        Fault::new(format!("{} is installed on {hosts} ({}), and {limit}", self.distribution.name(), self.marker))
            .hint(format!("{next}; if those files are only leftovers, move them elsewhere"))
    }
}

impl Installations {
    pub fn found(&self) -> impl Iterator<Item = (&HostName, Installation)> {
        self.hosts.iter().filter_map(|(host, seen)| Some((host, *seen.as_ref().ok()?.as_ref()?)))
    }

    pub fn has(&self, wanted: Distribution) -> bool {
        self.found().any(|(_, it)| it.distribution == wanted)
    }

    pub fn has_kubeadm(&self) -> bool {
        self.found().any(|(_, it)| it.distribution.uses_kubeadm())
    }

    /// Rancher's agent is the same for k3s, so by itself it means RKE2 only where no host has k3s.
    pub fn has_rke2(&self) -> bool {
        self.has(Distribution::Rke2) || self.has(Distribution::RancherAgent) && !self.has(Distribution::K3s)
    }

    /// Refuses unless the cluster is, or may be, of a layout that `diagnose` knows.
    pub fn require_known(&self) -> Result<()> {
        if self.has_kubeadm() || self.has(Distribution::Rke1) || self.has_rke2() {
            return Ok(());
        }
        self.refuse(|distribution| !distribution.is_supported())?;
        self.require_a_marker()
    }

    /// Refuses unless some host is, or may be, kubeadm's. A stray host of another kind does not hide the cluster.
    pub fn require_some_kubeadm(&self) -> Result<()> {
        if self.has_kubeadm() { Ok(()) } else { self.require_only_kubeadm() }
    }

    /// Refuses every host that is neither kubeadm's nor blank.
    pub fn require_only_kubeadm(&self) -> Result<()> {
        self.require_no_other_layout()?;
        self.require_a_marker()
    }

    /// The same, but all hosts may be blank.
    pub fn require_no_other_layout(&self) -> Result<()> {
        self.refuse(|distribution| !distribution.is_supported())?;
        self.refuse(|distribution| !distribution.uses_kubeadm())
    }

    fn refuse(&self, is_refused: impl Fn(Distribution) -> bool) -> Result<()> {
        let mut hosts_by_marker = BTreeMap::new();
        for (host, installation) in self.found().filter(|(_, it)| is_refused(it.distribution)) {
            hosts_by_marker.entry(installation.marker).or_insert((installation, Vec::new())).1.push(host);
        }
        Fault::all(hosts_by_marker.into_values().map(|(it, hosts)| it.refusal(&text::list(&hosts))))
    }

    /// A host that could not be looked at may hold the cluster, so the layout is unknown only if all have answered.
    fn require_a_marker(&self) -> Result<()> {
        if self.is_partial || self.hosts.is_empty() || self.hosts.values().any(|seen| *seen != Ok(None)) {
            return Ok(());
        }
        let hosts = text::list(&Vec::from_iter(self.hosts.keys()));
        Err(Fault::new(format!(
            "the layout is unknown: no kubeadm, Kubespray, RKE1 or RKE2 files were found on {hosts}"
        ))
        .hint(
            "check that the inventory lists the control-plane nodes; for any other cluster, `runbook diagnose \
             --kubeconfig FILE` works without -i",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KUBEADM: &str = "/etc/kubernetes/kubelet.conf";
    const K3S_OF_RANCHER: &str = "/etc/rancher/agent\n/etc/rancher/k3s/config.yaml.d/50-rancher.yaml";
    const OFF: &str = "off";

    fn seen(hosts: &[&str]) -> Installations {
        let host = |(paths, n): (&&str, u32)| match *paths {
            OFF => (HostName::new(format!("h{n}")), Err(Fault::new("it is off"))),
            _ => (
                HostName::new(format!("h{n}")),
                Ok(Installation::detect(&Vec::from_iter(paths.lines().map(str::to_owned)))),
            ),
        };
        Installations { hosts: hosts.iter().zip(1..).map(host).collect(), is_partial: false }
    }

    /// The first word of the refusal.
    fn refused(verdict: Result<()>) -> String {
        verdict.err().and_then(|fault| fault.message.split(' ').next().map(str::to_owned)).unwrap_or_default()
    }

    #[test]
    fn each_command_refuses_by_name_what_it_does_not_know() {
        // By diagnose, by status, and by the runbooks for kubeadm.
        let cases: [(&[&str], [&str; 3]); 11] = [
            (&[KUBEADM, ""], ["", "", ""]),
            (&["/etc/kubernetes/admin.conf\n/etc/rancher/k3s"], ["", "", ""]),
            (&[OFF, ""], ["", "", ""]),
            (&["", ""], ["the", "the", "the"]),
            (&["/etc/systemd/system/k3s.service", OFF], ["k3s", "k3s", "k3s"]),
            (&[K3S_OF_RANCHER, "/etc/rancher/agent"], ["k3s", "k3s", "k3s"]),
            (&["/var/lib/k0s"], ["k0s", "k0s", "k0s"]),
            (&[KUBEADM, "/etc/rancher/k3s"], ["", "", "k3s"]),
            (&["/etc/rancher/rke2\n/etc/kubernetes/admin.conf"], ["", "RKE2", "RKE2"]),
            (&["/etc/rancher/agent"], ["", "Rancher's", "Rancher's"]),
            (&["/etc/kubernetes/ssl/kube-ca.pem"], ["", "RKE1", "RKE1"]),
        ];
        for (hosts, expected) in cases {
            let seen = seen(hosts);
            let verdicts = [seen.require_known(), seen.require_some_kubeadm(), seen.require_only_kubeadm()];
            assert_eq!(verdicts.map(refused), expected, "{hosts:?}");
        }
    }
}
