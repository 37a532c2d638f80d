//! `diagnose` on faults of a kubeadm cluster, and what the tests of the incidents share.

use std::time::Duration;

use serde_json::Value;

use crate::harness::{Lab, address, etcdctl, kubectl, lab, sh};
use crate::judge::{assert_nodes_work, state_of};
use crate::support::{Ran, eventually};

impl Lab {
    pub fn home(&self, name: &str) -> String {
        self.dir.join("home").join(name).display().to_string()
    }

    /// `way_in` is `-i FILE` or `--kubeconfig FILE`.
    pub fn diagnose(&self, connection: [&str; 2]) -> Value {
        let ran = self.runbook(&["diagnose", connection[0], connection[1], "--output", "json"]);
        let report = ran.json();
        let lacks_an_answer = report["not_checked"].as_array().unwrap().iter().any(|gap| gap["tried"] == true);
        ran.exits(match conditions(&report)[..] {
            [] if lacks_an_answer => 3,
            [] => 0,
            _ => 1,
        });
        report
    }

    /// Requires that every check runs, and that none finds anything.
    #[track_caller]
    pub fn assert_healthy(&self) {
        self.runbook(&["diagnose", "-i", &self.inventory()]).exits(0);
    }

    /// Waits until the first finding is of this condition and has these words, and gives the whole report.
    #[track_caller]
    pub fn await_cause(&self, condition: &str, words: &str) -> Value {
        self.await_report(|report| {
            let first = &report["findings"][0];
            first["condition"] == condition && first["evidence"].as_str().unwrap().contains(words)
        })
    }

    #[track_caller]
    pub fn await_report(&self, is_expected: impl Fn(&Value) -> bool) -> Value {
        let started = std::time::Instant::now();
        loop {
            let report = self.diagnose(["-i", &self.inventory()]);
            if is_expected(&report) {
                return report;
            }
            assert!(started.elapsed().as_secs() < 120, "not the expected diagnosis: {:#}", report["findings"]);
            // A diagnosis takes a good part of the machine from the cluster that is to recover.
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// Waits until the diagnosis is of exactly these conditions, and gives the first finding.
    #[track_caller]
    pub fn await_findings(&self, connection: [&str; 2], expected: &[&str]) -> Value {
        self.await_evidence(connection, expected, "")
    }

    /// The same, until its evidence holds these words too.
    #[track_caller]
    pub fn await_evidence(&self, connection: [&str; 2], expected: &[&str], words: &str) -> Value {
        let started = std::time::Instant::now();
        loop {
            let report = self.diagnose(connection);
            let first = &report["findings"][0];
            if conditions(&report) == expected && first["evidence"].as_str().unwrap_or_default().contains(words) {
                return first.clone();
            }
            assert!(started.elapsed().as_secs() < 120, "not {expected:?} with `{words}`: {report:#}");
        }
    }

    /// Types a finding's command as it was printed, with more after it.
    pub fn obey(&self, finding: &Value, more: &[&str]) -> Ran {
        let words = shlex::split(finding["command"].as_str().unwrap_or_else(|| panic!("{finding:#}"))).unwrap();
        self.runbook(&[&words[1..].iter().map(String::as_str).collect::<Vec<_>>(), more, &["--yes"]].concat())
    }

    pub fn latest_run(&self) -> String {
        let latest = self.runbook(&["audit", "show", "--output", "json"]).exits(0).stdout;
        regex::Regex::new(r"\d{8}-\d{6}-\w+").unwrap().find(&latest).unwrap().as_str().to_owned()
    }

    pub fn roll_back_latest(&self) -> Ran {
        self.runbook(&["rollback", &self.latest_run(), "--yes"]).exits(0)
    }
}

pub fn conditions(report: &Value) -> Vec<&str> {
    report["findings"].as_array().unwrap().iter().map(|finding| finding["condition"].as_str().unwrap()).collect()
}

#[track_caller]
pub fn finding<'a>(report: &'a Value, condition: &str) -> &'a Value {
    let found = report["findings"].as_array().unwrap().iter().find(|finding| finding["condition"] == condition);
    found.unwrap_or_else(|| panic!("no {condition} in {report:#}"))
}

/// Ten diagnoses in a row find nothing.
pub fn diagnose_a_healthy_cluster(cluster: &Lab) {
    let time = |_| {
        let started = std::time::Instant::now();
        cluster.assert_healthy();
        started.elapsed()
    };
    let mut times: Vec<Duration> = (0..10).map(time).collect();
    times.sort();
    eprintln!("diagnose found nothing in 10 runs of {:.1?} to {:.1?}, median {:.1?}", times[0], times[9], times[5]);
}

/// On the profile `small`, which is left as it was.
pub fn faults_of_kubeadm_are_named_and_mended(cluster: &Lab) {
    let (inventory, hosts) = (cluster.inventory(), ["cp1", "w1", "w2"]);
    let connection = ["-i", &inventory];
    let before = state_of("cp1", &hosts, &inventory);
    let healthy = cluster.diagnose(connection);
    assert_eq!((conditions(&healthy), &healthy["not_checked"]), (vec![], &serde_json::json!([])), "{healthy:#}");
    assert_eq!(state_of("cp1", &hosts, &inventory), before);

    sh(
        "w1",
        "systemctl stop kubelet; mkdir -p /etc/kubernetes/manifests; cd /etc/kubernetes/manifests; for f in a.yaml a.yaml.bak .a.swp; do echo '{kind: Pod, metadata: {name: a}, spec: {containers: [{name: a}]}}' > $f; done",
    );
    let report = cluster.await_cause("kubelet_stopped", "");
    let twin = finding(&report, "duplicate_manifest");
    assert!(
        twin["advice"].as_str().unwrap().ends_with(": mv -i /etc/kubernetes/manifests/a.yaml.bak /root/"),
        "{twin}"
    );
    sh("w1", "cd /etc/kubernetes/manifests; rm a.* .a.swp; systemctl start kubelet");

    let stray = etcdctl("cp1", &format!("member add ghost --learner --peer-urls=https://{}:2380", address("e9")));
    let id = format!("{:x}", stray["member"]["ID"].as_u64().unwrap());
    assert!(cluster.await_findings(connection, &["stray_member"])["advice"].as_str().unwrap().ends_with(&id));
    assert_eq!(cluster.status().json()["findings"][0]["condition"], "member_down");
    lab(&["etcd", "cp1", "member", "remove", &id]).exits(0);

    let (live, gone) = (address("cp1"), address("cp9"));
    sh("w2", &format!("sed -i s/{live}/{gone}/ /etc/kubernetes/kubelet.conf; systemctl restart kubelet"));
    sh(
        "cp1",
        &format!(
            "export KUBECONFIG=/etc/kubernetes/admin.conf; kubectl -n kube-public get cm cluster-info -o yaml | sed s/{live}/{gone}/ | kubectl replace -f -"
        ),
    );
    let report = cluster.await_cause("stale_endpoint", "ConfigMap cluster-info, w2:/etc/kubernetes/kubelet.conf");
    cluster.obey(&report["findings"][0], &[]).exits(0);
    assert_eq!(state_of("cp1", &hosts, &inventory), before);
    assert_nodes_work(&["cp1"], &["w1", "w2"]);
    assert!(!kubectl("cp1", "get cm -A -o yaml").contains(&gone));
}

/// An account that may list nothing gets no answer. An admin's kubeconfig only lacks the checks that need hosts.
pub fn a_check_without_an_answer_is_no_clean_bill(cluster: &Lab) {
    kubectl("cp1", "create serviceaccount nobody");
    let token = kubectl("cp1", "create token nobody");
    let as_nobody = format!("sed '/client-key-data/d; s/client-certificate-data:.*/token: {token}/'");
    let diagnose = |edit: &str| {
        let path = cluster.home("kubeconfig");
        std::fs::write(&path, sh("cp1", &format!("{edit} /etc/kubernetes/admin.conf"))).unwrap();
        cluster.runbook(&["diagnose", "--kubeconfig", &path])
    };
    let blind = diagnose(&as_nobody).exits(3).says(&["Got no answer:", "Pending pods"]);
    assert!(blind.stdout.starts_with("Inconclusive"), "{}", blind.stdout);
    diagnose("cat").exits(0).says(&["Not checked on this kind of cluster or connection:", "stale endpoints"]);
}

/// On a blank host, which is left blank. Only the files by which each layout is told are there.
pub fn other_layouts_are_refused_by_name(cluster: &Lab, spare: &str) {
    let whole = std::fs::read_to_string(cluster.inventory()).unwrap();
    let variables = whole.split_once("[all:vars]").unwrap().1;
    let alone = cluster.home("alone.ini");
    std::fs::write(&alone, format!("[masters]\n{spare} ansible_host={}\n[all:vars]{variables}", address(spare)))
        .unwrap();
    let refused = |commands: &[&str], words: &str| {
        for command in commands {
            cluster
                .runbook(&[&command.split(' ').collect::<Vec<_>>()[..], &["-i", &alone]].concat())
                .exits(3)
                .says(&[words]);
        }
    };
    refused(&["diagnose", "status", "plan etcd-defrag"], "the layout is unknown");

    sh(
        spare,
        "mkdir -p /etc/rancher/agent /etc/rancher/k3s/config.yaml.d; touch /etc/rancher/k3s/config.yaml.d/50-rancher.yaml",
    );
    let fix = format!("plan fix-rke2-agent -e host={spare}");
    refused(&["diagnose", "status", "plan etcd-defrag", &fix], &format!("k3s is installed on {spare}"));

    sh(spare, "rm -r /etc/rancher/k3s; mkdir /etc/rancher/rke2");
    refused(&["status", "plan etcd-defrag"], &format!("RKE2 is installed on {spare}"));
    sh(spare, "rm -r /etc/rancher");

    // Where the login may not enter kubeadm's directory, the layout is looked for as root.
    let text = format!("[masters]\ncp1 ansible_host={}\n[all:vars]{variables}", address("cp1"));
    std::fs::write(&alone, text).unwrap();
    sh("cp1", "chmod 700 /etc/kubernetes");
    cluster.runbook(&["status", "-i", &alone]).exits(1).says(&["State: quorum held"]);
    sh("cp1", "chmod 755 /etc/kubernetes");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_with_the_api_down_diagnose_says_why_and_what_it_could_not_check() {
    let cluster = Lab::up("default");
    let inventory = cluster.inventory();
    sh("cp2", "cp /etc/kubernetes/manifests/kube-scheduler.yaml /etc/kubernetes/manifests/kube-scheduler.old");
    crate::harness::power("stop", &["cp1", "cp3"]);
    let (mut report, mut took) = (Value::Null, 0);
    eventually("the quorum is seen to be lost", 90, || {
        let started = std::time::Instant::now();
        report = cluster.diagnose(["-i", &inventory]);
        took = started.elapsed().as_secs();
        conditions(&report) == ["quorum_lost", "duplicate_manifest"]
    });
    assert!(report["not_checked"].to_string().contains("Pending pods"), "{report:#}");
    eprintln!("diagnosed in {took} s");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_healthy_cluster_gives_no_finding_and_a_stale_list_is_mended() {
    let cluster = Lab::up("kubespray");
    let (inventory, gone) = (cluster.inventory(), address("cp9"));
    let connection = ["-i", &inventory];
    assert_eq!(conditions(&cluster.diagnose(connection)), [""; 0]);
    sh("w1", &format!("sed -i '0,/server .*:6443;/s//&\\n    server {gone}:6443;/' /etc/nginx/nginx.conf"));
    let stale = cluster.await_evidence(connection, &["stale_endpoint"], "w1:/etc/nginx/nginx.conf");
    cluster.obey(&stale, &[]).exits(0);
    assert!(!sh("w1", "cat /etc/nginx/nginx.conf").contains(&gone));
    cluster.roll_back_latest();
    assert!(sh("w1", "cat /etc/nginx/nginx.conf").contains(&gone));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_healthy_cluster_of_each_profile_gives_no_finding() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/profiles")).unwrap();
    let all: Vec<String> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    for profile in std::env::var("SOAK_PROFILES").unwrap_or(all.join(",")).split(',') {
        eprint!("{profile}: ");
        let cluster = Lab::up(profile);
        // This one is unable to restore on purpose, and says so until the advice is followed.
        if profile == "bare" {
            cluster.await_cause("no_restore_tool", "there is no etcdutl");
            let etcdutl = lab(&["download", "etcd", "3.6.4"]).exits(0).stdout.trim().to_owned() + "/etcdutl";
            for host in ["cp1", "cp2", "cp3"] {
                std::fs::copy(&etcdutl, cluster.dir.join(format!("hosts/{host}/rootfs/usr/local/bin/etcdutl")))
                    .unwrap();
            }
        }
        diagnose_a_healthy_cluster(&cluster);
    }
}
