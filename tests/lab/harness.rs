//! Drives the lab script.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;

use crate::support::{Ran, run, under_test};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/bin/lab");
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// A booted lab, which is taken down when this is dropped.
pub struct Lab {
    pub dir: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

pub fn lab(arguments: &[&str]) -> Ran {
    run(Command::new(SCRIPT).args(arguments))
}

pub fn address(host: &str) -> String {
    lab(&["address", host]).exits(0).stdout.trim().to_owned()
}

pub fn on(host: &str, script: &str) -> Ran {
    lab(&["on", host, "sh", "-ec", script])
}

#[track_caller]
pub fn sh(host: &str, script: &str) -> String {
    on(host, script).exits(0).stdout.trim().to_owned()
}

pub fn try_kubectl(host: &str, arguments: &str) -> Ran {
    lab(&[&["kube", host, "--request-timeout=20s"], &arguments.split(' ').collect::<Vec<_>>()[..]].concat())
}

#[track_caller]
pub fn kubectl(host: &str, arguments: &str) -> String {
    try_kubectl(host, arguments).exits(0).stdout.trim().to_owned()
}

#[track_caller]
pub fn items(host: &str, what: &str) -> Vec<Value> {
    try_kubectl(host, &format!("get {what} -o json")).exits(0).json()["items"].as_array().unwrap().clone()
}

#[track_caller]
pub fn create(host: &str, objects: &str) {
    let apply = "printf %s \"$1\" | kubectl --kubeconfig /etc/kubernetes/admin.conf --server \"$2\" apply -f -";
    lab(&["on", host, "sh", "-ec", apply, "sh", objects, &format!("https://{}:6443", address(host))]).exits(0);
}

#[track_caller]
pub fn etcdctl(host: &str, arguments: &str) -> Value {
    lab(&[&["etcd", host, "-w", "json"], &arguments.split(' ').collect::<Vec<_>>()[..]].concat()).exits(0).json()
}

/// `verb` is `stop` or `start`. The hosts go side by side.
pub fn power(verb: &str, hosts: &[&str]) {
    std::thread::scope(|scope| hosts.iter().for_each(|host| drop(scope.spawn(move || lab(&[verb, host]).exits(0)))));
}

/// Stops a control plane and leaves its host up.
pub fn halt(host: &str) {
    let processes = "pgrep '^(etcd|kube-apiserver|kube-controller|kube-scheduler)'";
    sh(host, &format!("systemctl stop kubelet; while {processes} | xargs kill -9 2>/dev/null; do sleep 0.1; done"));
}

pub fn make_leader(host: &str, members: &[&str]) {
    let id = etcdctl(host, "endpoint status")[0]["Status"]["header"]["member_id"].as_u64().unwrap();
    let endpoints: Vec<String> = members.iter().map(|member| format!("https://{}:2379", address(member))).collect();
    lab(&["etcd", host, "--endpoints", &endpoints.join(","), "move-leader", &format!("{id:x}")]).exits(0);
}

/// Puts a script in kubeadm's place; the real one is then /opt/kubeadm.
pub fn wrap_kubeadm(host: &str, script: &str) {
    let install = r#"cd /usr/local/bin; mv kubeadm /opt/; printf '#!/bin/sh\n%s\n' "$1" > kubeadm; chmod +x kubeadm"#;
    lab(&["on", host, "sh", "-ec", install, "sh", script]).exits(0);
}

/// Starts one pod of a Deployment or StatefulSet on a node, and waits for it.
pub fn start_workload(via: &str, kind: &str, name: &str, node: &str) {
    create(
        via,
        &format!(
            "{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{selector: {{matchLabels: {{app: {name}}}}},
              template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{terminationGracePeriodSeconds: 1,
                tolerations: [{{key: node-role.kubernetes.io/control-plane, operator: Exists}},
                  {{key: node-role.kubernetes.io/master, operator: Exists}}],
                nodeSelector: {{kubernetes.io/hostname: {node}}},
                containers: [{{name: main, image: 'lab.test/busybox:1', args: [sleep, '9999']}}]}}}}}}}}"
        )
        .replacen('{', "---\n{", 1),
    );
    lab(&["kube", via, "rollout", "status", &format!("{kind}/{name}"), "--timeout=120s"]).exits(0);
}

impl Lab {
    pub fn up(profile: &str) -> Self {
        Self::boot(Command::new(SCRIPT).args(["up", profile]))
    }

    pub fn up_with_etcd(profile: &str, version: &str) -> Self {
        let booted = Self::boot(Command::new(SCRIPT).args(["up", profile]).env("LAB_ETCD", version));
        assert_eq!(etcdctl("cp1", "endpoint status")[0]["Status"]["version"], version);
        booted
    }

    fn boot(command: &mut Command) -> Self {
        let turn = ONE_AT_A_TIME.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let booted = Self { dir: lab(&["path"]).stdout.trim().into(), _turn: turn };
        run(command).exits(0);
        booted
    }

    pub fn inventory(&self) -> String {
        self.dir.join("inventory.ini").display().to_string()
    }

    pub fn state_dir(&self) -> PathBuf {
        self.dir.join("home/state")
    }

    /// With `-v`, so that tests can name steps by their ids, and a failure shows what the commands printed.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(&under_test(), &[&["-v"], arguments].concat())
    }

    pub fn command_of(&self, binary: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(SCRIPT);
        command
            .args(["run", binary])
            .args(arguments)
            .env("RUNBOOK_STATE_DIR", self.state_dir())
            .env_remove("SSH_AUTH_SOCK");
        command
    }

    pub fn runbook(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments))
    }

    pub fn apply(&self, runbook: &str, params: &[&str]) -> Command {
        let mut command = self.command(&["apply", runbook, "-i", &self.inventory(), "--yes"]);
        command.args(params.iter().flat_map(|param| ["-e", param]));
        command
    }

    pub fn status(&self) -> Ran {
        self.runbook(&["status", "-i", &self.inventory(), "--output", "json"])
    }

    #[track_caller]
    pub fn assert_state(&self, state: &str, code: i32) -> Value {
        let status = self.status().exits(code).json();
        assert_eq!(status["state"], state, "{status:#}");
        status
    }

    /// `verb` is `plan` or `apply`.
    pub fn replace(&self, verb: &str, old: &str, new: &str) -> Command {
        let mut command = self.command(&[verb, "replace-master.yaml", "-i", &self.inventory()]);
        command
            .args(["-e", &format!("old={old}"), "-e", &format!("new={new}")])
            .args((verb == "apply").then_some("--yes"));
        command
    }

    /// Writes a runbook with these steps and applies it.
    pub fn apply_steps(&self, steps: &str) -> Ran {
        let path = self.dir.join("home/test.yaml");
        std::fs::write(&path, format!("version: 1\nname: test\nsteps:\n{steps}")).unwrap();
        self.runbook(&["apply", path.to_str().unwrap(), "-i", &self.inventory(), "--yes"])
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let down = lab(&["down"]);
        if !std::thread::panicking() {
            down.exits(0);
            let mounts = std::fs::read_to_string("/proc/mounts").unwrap();
            // A second lab that shares this one's cache may be building hosts there.
            let is_own = |path: &Path| path.starts_with(&self.dir) && !path.starts_with(self.dir.join("bases"));
            let left = Vec::from_iter(mounts.split(' ').map(Path::new).filter(|path| is_own(path)));
            assert!(left.is_empty(), "mounts are left behind: {left:?}");
            assert_eq!(std::fs::read_dir(self.dir.join("runc")).unwrap().count(), 0, "a host is still running");
        }
    }
}
