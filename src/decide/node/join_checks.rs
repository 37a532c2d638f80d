//! Whether a host is ready to join.

use std::collections::BTreeSet;

use super::customizations::SharedFiles;
use super::roles::NodeRoles;
use crate::formats::sections::Sections;
use crate::formats::version::Version;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::local_proxy::proxy_manifests;
use crate::layout::paths::KUBELET_UNIT;
use crate::layout::runtime::DOCKERSHIM;
use crate::model::fault::Fault;
use crate::model::name::HostName;
use crate::model::text;

/// For clients, peers and metrics.
const ETCD_PORTS: [u16; 3] = [2379, 2380, 2381];
pub const KUBELET_PORT: u16 = 10250;
/// The controller-manager's and the scheduler's.
const LEADER_PORTS: [u16; 2] = [10257, 10259];

const MOST_CLOCK_SKEW: f64 = 5.0;
/// Room for etcd's log files, beyond twice its database.
const SPARE_BYTES: i64 = 512 << 20;

#[derive(Clone, Debug, Default)]
pub struct PreflightFacts {
    pub kubeadm: Option<Version>,
    pub kubelet: Option<Version>,
    pub has_kubelet_unit: bool,
    pub is_kubelet_masked: bool,
    /// The sockets of the container runtimes that are listening.
    pub runtimes: Vec<String>,
    pub runs_docker: bool,
    pub listening: BTreeSet<u16>,
    pub swaps: bool,
    /// The inventory's `ip`, or else the address from which it reaches the other members.
    pub address: Option<String>,
    pub has_address: bool,
    pub free_bytes: Option<i64>,
    pub clock_skew: f64,
    pub leftovers: Vec<String>,
}

pub struct Requirements {
    pub roles: NodeRoles,
    /// Whether Kubespray is yet to install the programs, and to turn swap off.
    pub is_unprovisioned: bool,
    /// Whether the join brings a peer's unit.
    pub gets_kubelet_unit: bool,
    pub version: Version,
    pub api_port: u16,
    pub allows_swap: bool,
    pub database_bytes: i64,
}

/// Docker, as a runtime that kubelet drives by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Docker {
    Unusable,
    Stopped,
    Running,
}

/// The sockets that a join could name, the donor's kind first.
fn usable_runtimes(mut listening: Vec<String>, docker: Docker, donors: &str) -> Vec<String> {
    // Docker's own containerd listens too, but is not set up to serve a kubelet.
    if donors == DOCKERSHIM && docker != Docker::Unusable {
        listening.clear();
    }
    // kubelet itself makes this socket, so a blank host does not show it.
    if docker == Docker::Running {
        listening.push(DOCKERSHIM.to_owned());
    }
    listening.sort_by_key(|socket| !donors.ends_with(socket.as_str()));
    listening
}

impl PreflightFacts {
    /// `shared` are the files that the join brings from the donor, which the host may have already.
    pub fn parse(
        sections: &Sections,
        facts: &HostFacts,
        donor: &HostFacts,
        declared_address: Option<String>,
        shared: &SharedFiles,
    ) -> Self {
        let address = declared_address.or(sections.lines("source").pop());
        let kubelet = Version::find_minor(sections.text("kubelet"));
        let runs_docker = !sections.text("docker-process").is_empty();
        let has_docker = runs_docker || !sections.text("docker-program").is_empty();
        let docker = if !has_docker || !kubelet.is_some_and(Version::has_dockershim) {
            Docker::Unusable
        } else if runs_docker {
            Docker::Running
        } else {
            Docker::Stopped
        };
        let is_expected =
            |path: &String| shared.hashes.contains_key(path) || proxy_manifests().contains(&path.as_str());
        let mut leftovers: BTreeSet<String> =
            facts.leftovers.iter().filter(|path| !is_expected(path)).cloned().collect();
        leftovers.extend(sections.lines("etcd-data"));
        Self {
            kubeadm: Version::find_minor(sections.text("kubeadm")),
            kubelet,
            has_kubelet_unit: sections.text("kubelet-unit") == "LoadState=loaded",
            is_kubelet_masked: sections.text("kubelet-unit") == "LoadState=masked",
            runtimes: usable_runtimes(
                sections.lines("runtimes"),
                docker,
                donor.layout.runtime.socket().unwrap_or_default(),
            ),
            runs_docker,
            listening: sections.lines("ports").iter().filter_map(|port| u16::from_str_radix(port, 16).ok()).collect(),
            swaps: !sections.text("swap").is_empty(),
            has_address: address.as_ref().is_some_and(|address| facts.addresses.contains(address)),
            address,
            free_bytes: sections.kib("free-kib"),
            clock_skew: facts.clock_offset - donor.clock_offset,
            leftovers: leftovers.into_iter().collect(),
        }
    }

    /// Before 1.23, kubeadm refuses swap whatever kubelet's configuration says.
    pub fn fails_kubeadms_swap_check(&self) -> bool {
        self.swaps && self.kubeadm.is_some_and(|version| version < Version::minor(1, 23))
    }

    pub fn faults(&self, host: &HostName, needs: &Requirements) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut refuse =
            |problem: String, hint: String| faults.push(Fault::new(format!("{host} {problem}")).hint(hint));
        if !self.leftovers.is_empty() {
            let hint = "if none of it is needed, run `kubeadm reset` there and move any remaining files elsewhere";
            refuse(
                format!("is not blank: it has leftover data ({})", text::list_some(&self.leftovers, 5)),
                hint.to_owned(),
            );
        }
        let has_kubelet = needs.roles.api || needs.roles == NodeRoles::WORKER;
        let is_node = has_kubelet && !needs.is_unprovisioned;
        for (program, version) in [("kubeadm", self.kubeadm), ("kubelet", self.kubelet)].into_iter().filter(|_| is_node)
        {
            let install = format!("install {program} {} there", needs.version);
            match version {
                None => refuse(format!("has no working {program}"), install),
                Some(version) if version != needs.version => {
                    refuse(format!("has {program} version {version}, and the cluster runs {}", needs.version), install)
                }
                Some(_) => {}
            }
        }
        if is_node && (self.is_kubelet_masked || !self.has_kubelet_unit && !needs.gets_kubelet_unit) {
            refuse(
                "has no usable kubelet unit in systemd".to_owned(),
                format!("install or unmask {KUBELET_UNIT}.service"),
            );
        }
        if is_node && self.runtimes.is_empty() {
            refuse(
                "has no container runtime running".to_owned(),
                "start the container runtime that the cluster uses".to_owned(),
            );
        }
        let taken: Vec<String> = (ETCD_PORTS.iter().filter(|_| needs.roles.etcd))
            .chain([&KUBELET_PORT].into_iter().filter(|_| has_kubelet))
            .chain(LEADER_PORTS.iter().chain([&needs.api_port]).filter(|_| needs.roles.api))
            .filter(|port| self.listening.contains(port))
            .map(u16::to_string)
            .collect();
        if !taken.is_empty() {
            refuse(
                format!("already listens on port {}", taken.join(", ")),
                "find the process with `ss -ltnp`, and stop it".to_owned(),
            );
        }
        if self.clock_skew.abs() > MOST_CLOCK_SKEW {
            refuse(
                format!("has a clock that is {:+.0} s off the cluster's", self.clock_skew),
                "correct the clock, and turn on NTP: timedatectl set-ntp true".to_owned(),
            );
        }
        if is_node && self.swaps && !needs.allows_swap {
            refuse(
                "has swap enabled, which the cluster's kubelet configuration does not allow".to_owned(),
                "run `swapoff -a`, and remove swap from /etc/fstab".to_owned(),
            );
        }
        if !self.has_address {
            let problem = self
                .address
                .as_ref()
                .map_or("has no route to the other members".to_owned(), |ip| format!("does not have the address {ip}"));
            refuse(problem, "set `ip` in the inventory to its address on the cluster's network".to_owned());
        }
        let wanted = needs.database_bytes.saturating_mul(2).saturating_add(SPARE_BYTES);
        if let Some(free) = self.free_bytes.filter(|free| needs.roles.etcd && *free < wanted) {
            refuse(
                format!("has {} MiB of disk free for etcd", free >> 20),
                format!("free at least {} MiB", wanted >> 20),
            );
        }
        faults
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dockers_own_containerd_is_not_taken_for_the_runtime() {
        const CONTAINERD: &str = "/run/containerd/containerd.sock";
        let usable = |docker, donors| usable_runtimes(vec![CONTAINERD.to_owned()], docker, donors);
        assert_eq!(usable(Docker::Running, DOCKERSHIM), [DOCKERSHIM]);
        assert!(usable(Docker::Stopped, DOCKERSHIM).is_empty());
        assert_eq!(usable(Docker::Unusable, DOCKERSHIM), [CONTAINERD]);
        assert_eq!(usable(Docker::Running, CONTAINERD), [CONTAINERD, DOCKERSHIM]);
    }

    #[test]
    fn only_an_old_kubeadm_refuses_swap() {
        for (minor, swaps, expected) in [(22, true, true), (22, false, false), (23, true, false)] {
            let facts = PreflightFacts { kubeadm: Some(Version::minor(1, minor)), swaps, ..PreflightFacts::default() };
            assert_eq!(facts.fails_kubeadms_swap_check(), expected, "1.{minor}");
        }
    }

    #[test]
    fn a_fit_host_passes_and_an_unfit_one_gets_all_its_faults_at_once() {
        let version = Version::find_minor("Kubernetes v1.34.3");
        let needs = Requirements {
            roles: NodeRoles::BOTH,
            is_unprovisioned: false,
            gets_kubelet_unit: false,
            version: Version::minor(1, 34),
            api_port: 6443,
            allows_swap: false,
            database_bytes: 1 << 20,
        };
        let runtimes = vec!["/run/containerd/containerd.sock".into()];
        let fit = PreflightFacts {
            kubeadm: version,
            kubelet: version,
            has_kubelet_unit: true,
            runtimes,
            has_address: true,
            ..PreflightFacts::default()
        };
        assert_eq!(fit.faults(&"n".into(), &needs), []);
        let unfit = PreflightFacts {
            kubeadm: Some(Version::minor(1, 33)),
            clock_skew: -60.0,
            swaps: true,
            free_bytes: Some(0),
            listening: [22, 6443].into(),
            ..fit
        };
        let messages: Vec<String> = unfit.faults(&"n".into(), &needs).into_iter().map(|fault| fault.message).collect();
        assert_eq!(
            messages,
            [
                "n has kubeadm version 1.33, and the cluster runs 1.34",
                "n already listens on port 6443",
                "n has a clock that is -60 s off the cluster's",
                "n has swap enabled, which the cluster's kubelet configuration does not allow",
                "n has 0 MiB of disk free for etcd"
            ]
        );
    }
}
