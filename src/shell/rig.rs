//! Runs scripts in a scratch root with a mock systemd and kubelet. It needs `unshare`, and no cluster.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Directories, Script};
use crate::formats::sections::Sections;
use crate::layout::facts::host::HostFacts;
use crate::layout::shell_inputs::SHELL_INPUTS;

const MOCKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/rig");
const MARK: &str = "rig-mark";
pub const ASIDE: &str = "/var/lib/runbook/aside/run/task";

/// Prints the units, the processes, and each file with its mode and its checksum or a link's target.
/// Run logs and empty directories are left out.
const STATE: &str = r#"ls /run/units; cat /proc/[0-9]*/comm 2> /dev/null | sed 's/^/process /'
find /etc /var/lib /root -path /etc/alternatives -prune -o -path /var/lib/runbook/aside -prune -o ! -type d -print |
  while read -r path; do echo "$path $(stat -c %a "$path") $(readlink "$path" || cksum < "$path")"; done"#;

/// The kinds of host that hold a control plane or a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostKind {
    Kubeadm,
    KubeadmWithExternalEtcd,
    Kubespray,
    KubesprayEtcdOnly,
}

impl HostKind {
    pub const ALL: [Self; 4] = [Self::Kubeadm, Self::KubeadmWithExternalEtcd, Self::Kubespray, Self::KubesprayEtcdOnly];
    pub const WITH_ETCD: [Self; 3] = [Self::Kubeadm, Self::Kubespray, Self::KubesprayEtcdOnly];
    pub const WITH_API: [Self; 3] = [Self::Kubeadm, Self::KubeadmWithExternalEtcd, Self::Kubespray];
}

pub struct Rig {
    root: tempfile::TempDir,
    name: String,
}

fn pod(name: &str, flags: &[&str]) -> String {
    let flags: String = flags.iter().map(|flag| format!("    - --{flag}\n")).collect();
    let version = if name == "etcd" { "3.5.16-0" } else { "v1.34.3" };
    format!("kind: Pod\nspec:\n  containers:\n  - image: {name}:{version}\n    command:\n    - {name}\n{flags}")
}

impl Rig {
    /// A host with a kubelet that is enabled, and nothing of a cluster.
    pub fn blank() -> Self {
        let rig = Self { root: tempfile::tempdir().unwrap(), name: "a blank host".to_owned() };
        for directory in ["mock", "proc/net", "run/units", "tmp", "root", "var/lib", "etc"] {
            std::fs::create_dir_all(rig.root.path().join(directory)).unwrap();
        }
        rig.write("/run/units/kubelet.enabled", "");
        rig
    }

    /// A host on which all that it has is running.
    pub fn new(kind: HostKind) -> Self {
        let mut rig = Self::blank();
        rig.name = format!("{kind:?}");
        match kind {
            HostKind::Kubeadm => {
                rig.add_control_plane("pki", "https://127.0.0.1:2379");
                rig.add_etcd_pod();
            }
            HostKind::KubeadmWithExternalEtcd => rig.add_control_plane("pki", "https://10.0.0.7:2379"),
            HostKind::Kubespray => {
                rig.add_control_plane("ssl", "https://10.0.0.1:2379,https://10.0.0.2:2379");
                rig.add_etcd_service();
            }
            HostKind::KubesprayEtcdOnly => {
                rig.add_etcd_service();
                rig.sh("systemctl disable kubelet");
            }
        }
        rig.sh(r#"for unit in /run/units/*.enabled; do systemctl start "$(basename "$unit" .enabled)"; done"#);
        rig
    }

    fn add_control_plane(&self, pki: &str, etcd_servers: &str) {
        let kubeconfig = "clusters:\n- cluster:\n    server: https://10.0.0.1:6443\n\
            users:\n- user: {client-certificate-data: Y2VydGlmaWNhdGU=, client-key-data: cmlnLWtleS1vZi10aGUtYWRtaW4=}\n";
        for name in ["admin", "kubelet", "controller-manager", "scheduler"] {
            self.write(&format!("/etc/kubernetes/{name}.conf"), kubeconfig);
        }
        for name in ["ca.crt", "ca.key"] {
            self.write(&format!("/etc/kubernetes/{pki}/{name}"), name);
        }
        let api_flags = ["advertise-address=10.0.0.1", &format!("etcd-servers={etcd_servers}")];
        for (name, flags) in
            [("kube-apiserver", &api_flags[..]), ("kube-controller-manager", &[]), ("kube-scheduler", &[])]
        {
            self.write(&format!("/etc/kubernetes/manifests/{name}.yaml"), &pod(name, flags));
        }
    }

    fn add_etcd_pod(&self) {
        let flags =
            ["advertise-client-urls=https://10.0.0.1:2379", "initial-advertise-peer-urls=https://10.0.0.1:2380"];
        self.write("/etc/kubernetes/manifests/etcd.yaml", &pod("etcd", &flags));
        self.write("/var/lib/etcd/member/snap/db", "old data");
    }

    fn add_etcd_service(&self) {
        let settings = "ETCD_DATA_DIR=/var/lib/etcd\nETCD_ADVERTISE_CLIENT_URLS=https://10.0.0.1:2379\n\
            ETCD_INITIAL_ADVERTISE_PEER_URLS=https://10.0.0.1:2380\nETCD_TRUSTED_CA_FILE=/etc/ssl/etcd/ssl/ca.pem\n\
            ETCD_INITIAL_CLUSTER=etcd1=https://10.0.0.1:2380,etcd2=https://10.0.0.2:2380\n";
        self.write("/etc/etcd.env", settings);
        self.write("/opt/etcd/etcd", "#!/bin/sh\nexec docker run etcd:v3.5.16 /usr/bin/etcd\n");
        self.write("/var/lib/etcd/member/snap/db", "old data");
        self.write("/run/units/etcd.enabled", "");
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.path().join(&path[1..]);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// Adds a program to this host only. It comes first in the `PATH`.
    pub fn install(&self, name: &str, script: &str) {
        self.write(&format!("/opt/bin/{name}"), script);
        self.sh(&format!("chmod +x /opt/bin/{name}"));
    }

    pub fn read(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.root.path().join(&path[1..])).ok()
    }

    /// Gives standard output, or else standard error. kubelet has done its work by the time that this ends.
    fn execute(&self, text: &str, stdin: &str) -> Result<String, String> {
        let mut command = Command::new("unshare");
        command
            .args(["--map-root-user", "--mount", "--pid", "--fork", "--kill-child"])
            .arg(Path::new(MOCKS).join("enter"));
        command.arg(self.root.path()).arg(format!("({text}\n); code=$?; sleep 0; exit $code"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A script that fails early does not read it.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    #[track_caller]
    pub fn sh(&self, code: &str) -> String {
        self.execute(code, "").unwrap_or_else(|said| panic!("on {}, `{code}` failed: {said}", self.name))
    }

    pub fn try_run(&self, script: Script) -> Result<String, String> {
        self.try_run_with("", script)
    }

    /// `mocks` defines shell functions that stand in for programs.
    pub fn try_run_with(&self, mocks: &str, script: Script) -> Result<String, String> {
        let directories = Directories { find_state: "state=/var/lib/runbook\n", task: Some("run/task") };
        let text = script.compose(&[SHELL_INPUTS, &[("MARK", MARK)]].concat(), &directories);
        self.execute(&format!("{mocks}\n{text}"), script.stdin.as_deref().unwrap_or_default())
    }

    #[track_caller]
    pub fn run(&self, script: Script) -> String {
        self.try_run(script).unwrap_or_else(|said| panic!("on {}, a script failed: {said}", self.name))
    }

    #[track_caller]
    pub fn sections(&self, mocks: &str, script: Script) -> Sections {
        let printed = self.try_run_with(mocks, script);
        Sections::parse(&printed.unwrap_or_else(|said| panic!("on {}, a script failed: {said}", self.name)), MARK)
    }

    /// As the product reads them.
    pub fn facts(&self) -> HostFacts {
        HostFacts::parse(&self.sections("", HostFacts::script()), 0.0)
    }

    pub fn state(&self) -> BTreeSet<String> {
        self.sh(STATE).lines().map(str::to_owned).collect()
    }

    pub fn processes(&self) -> Vec<String> {
        self.state().iter().filter_map(|line| line.strip_prefix("process ")).map(str::to_owned).collect()
    }

    #[track_caller]
    fn assert_state(&self, expected: &BTreeSet<String>, what: &str) {
        let state = self.state();
        let missing = Vec::from_iter(expected.difference(&state));
        let extra = Vec::from_iter(state.difference(expected));
        assert!(state == *expected, "on {}, {what}\nmissing: {missing:?}\nextra: {extra:?}", self.name);
    }

    /// Undoes, applies twice and undoes twice, with the facts read again each time as the engine does.
    /// `check` looks at the changed host. Each repeat must change nothing, and each undo must leave the host as it was.
    #[track_caller]
    pub fn assert_reversible(
        &self,
        apply: impl Fn(&HostFacts) -> Script,
        check: impl Fn(&Self),
        undo: impl Fn(&HostFacts) -> Script,
    ) {
        let before = self.state();
        self.run(undo(&self.facts()));
        self.assert_state(&before, "the undo of a change that had not begun changed something");

        self.run(apply(&self.facts()));
        let applied = self.state();
        assert_ne!(applied, before, "on {}, the change did nothing", self.name);
        check(self);
        self.run(apply(&self.facts()));
        self.assert_state(&applied, "the second try changed something");

        for _ in 0..2 {
            self.run(undo(&self.facts()));
            self.assert_state(&before, "the undo left it changed");
        }
    }
}
