//! replace-master, killed or cut off and then resumed.

use std::time::{Duration, Instant};

use crate::harness::{Lab, address, kubectl, lab, make_leader, on, sh, wrap_kubeadm};
use crate::judge::Before;
use crate::support::{Watched, eventually, run};

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// kill -9, this many milliseconds after the step has announced its change.
    KillInside(&'static str, u64),
    KillAfter(&'static str),
    /// kill -9 as soon as this command succeeds on the new host.
    KillOnce(&'static str),
    /// The operator's link fails this many milliseconds into the run, silently or not, until the run has given up.
    CutLink {
        after: u64,
        silently: bool,
    },
}

/// A cluster in which each replacement leaves the next one its blank host.
pub struct Rotation {
    pub cluster: Lab,
    control_planes: [&'static str; 3],
    spare: &'static str,
}

impl Rotation {
    pub fn new() -> Self {
        Self { cluster: Lab::up("default"), control_planes: ["cp1", "cp2", "cp3"], spare: "cp4" }
    }

    /// Replaces the node that is both the endpoint and the leader, so that every step has work to do.
    pub fn survive(&mut self, mishap: Mishap, alive: bool, while_stopped: impl FnOnce(&Lab)) {
        let config = kubectl(self.control_planes[0], "-n kube-system get cm kubeadm-config -o yaml");
        self.control_planes.sort_by_key(|host| !config.contains(&format!("Endpoint: {}:", address(host))));
        let ([old, first, second], new, cluster) = (self.control_planes, self.spare, &self.cluster);
        let before = Before::note(first, old);
        make_leader(old, &self.control_planes);
        if !alive {
            lab(&["stop", old]).exits(0);
        }

        let mut applying = Watched::start(cluster.replace("apply", old, new).args(["--reconnect-for", "1s"]));
        let pause = |millis| std::thread::sleep(Duration::from_millis(millis));
        let stopped = match mishap {
            Mishap::KillInside(step, delay) => {
                applying.reach("task_started", step);
                pause(delay);
                applying.kill()
            }
            Mishap::KillOnce(sign) => {
                applying.reach("step_finished", "retire/remove_node");
                eventually(sign, 120, || on(new, sign).code == Some(0));
                applying.kill()
            }
            Mishap::KillAfter(step) => {
                applying.reach("step_finished", step);
                applying.kill()
            }
            Mishap::CutLink { after, silently } => {
                applying.reach("task_started", "clients/repoint_cluster");
                pause(after);
                let verdict = if silently { "drop" } else { "reject with tcp reset" };
                let rule = format!(
                    "add table ip cut; add chain ip cut out {{ type filter hook output priority 0; }}; add rule ip cut out tcp dport 22 tcp flags & rst == 0 {verdict}"
                );
                lab(&["run", "nft", &rule]).exits(0);
                let (cut, stopped) = (Instant::now(), applying.finish());
                assert!(cut.elapsed().as_secs() < 100, "a wait outlasted the link:\n{}", stopped.stderr);
                lab(&["run", "nft", "delete table ip cut"]).exits(0);
                stopped.exits(4).says(&["runbook resume"])
            }
        };
        assert!(!stopped.stdout.contains(r#""outcome":"succeeded""#), "{mishap:?} came too late");
        while_stopped(cluster);
        cluster.runbook(&["resume", "--yes"]).exits(0).says(&["Done: replace-master"]);
        before.assert_replaced([first, second, new]);
        cluster.runbook(&["audit", "verify"]).exits(0);

        lab(&["rebuild", old]).exits(0);
        (self.control_planes, self.spare) = ([first, second, new], old);
    }
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_run_killed_at_the_point_of_no_return_or_during_the_join_resumes() {
    let mut rotation = Rotation::new();
    rotation.survive(Mishap::KillInside("retire/remove_member", 0), false, |cluster| {
        run(&mut cluster.replace("apply", "cp1", "cp4")).exits(3).says(&["holds the lock", "--take-over"]);
        cluster.runbook(&["rollback", "--dry-run"]).exits(0).says(&["Cannot be undone", "remove_member"]);
        assert_another_cluster_is_refused(cluster);
    });
    rotation.survive(Mishap::KillInside("admit/join", 0), true, |_| {
        // As if the token had expired while nobody was looking.
        kubectl("cp3", "-n kube-system delete secrets --field-selector type=bootstrap.kubernetes.io/token");
    });
}

/// To the product, control planes that hold another CA, and whose kubelets trust it, are another cluster.
fn assert_another_cluster_is_refused(cluster: &Lab) {
    let on_both = |script| ["cp2", "cp3"].map(|host| sh(host, &format!("cd /etc/kubernetes/pki; {script}")));
    on_both(
        r#"cp ca.crt ../kubelet.conf /root/; cat front-proxy-ca.crt /root/ca.crt > ca.crt
        sed -i "s|authority-data: .*|authority-data: $(base64 -w0 ca.crt)|" ../kubelet.conf"#,
    );
    let resumed = cluster.runbook(&["resume", "--yes"]);
    on_both("cat /root/ca.crt > ca.crt; cat /root/kubelet.conf > ../kubelet.conf");
    resumed.exits(3).says(&["another cluster"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_running_join_is_picked_up() {
    let mut rotation = Rotation::new();
    let new = rotation.spare;
    wrap_kubeadm(new, r#"echo "$*" >> /root/calls; exec /opt/kubeadm "$@""#);
    rotation.survive(Mishap::KillOnce("grep '^join --config' /root/calls"), true, |_| {
        let processes = sh(new, "ps -eww -o args");
        assert!(
            !regex::Regex::new(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b|PRIVATE KEY").unwrap().is_match(&processes),
            "{processes}"
        );
    });
    assert_eq!(sh(new, "grep -c '^join --config' /root/calls"), "1");
}
