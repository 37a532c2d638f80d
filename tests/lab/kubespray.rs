//! The runbooks on clusters that are laid out as Kubespray does it.

use crate::backup::backups;
use crate::harness::{Lab, address, etcdctl, kubectl, lab, make_leader, on, power, sh};
use crate::judge::{Before, Writer, assert_nodes_work, assert_serves, assert_voters, state_of};
use crate::new_node::give_allow_lists;
use crate::restore::RESTORE;
use crate::support::{Watched, eventually, run};
use crate::workload::during;

/// The steps of replace-master that write only in this layout, and are killed in one run.
pub const STEPS: [&str; 6] = [
    "clients/lists",
    "admit/member",
    "introduce/lists",
    "introduce/configuration",
    "introduce/loopback",
    "introduce/allow_lists",
];
/// Those that are killed where Kubespray joins the host, where one of two members is replaced, and where a member is
/// added while a host is fenced.
pub const OTHER_STEPS: [&str; 3] = ["kubespray/joined", "add_first/grow/member", "prepare/fence"];

pub fn group(cluster: &Lab, name: &str) -> String {
    cluster.runbook(&["inventory", "-i", &cluster.inventory(), "--hosts", name]).stdout.trim().replace('\n', ",")
}

/// Left to itself, a member waits more than a minute for its clients.
fn crash_etcd(host: &str) {
    sh(host, "timeout 1 systemctl stop etcd || { pkill -9 -x etcd || :; systemctl stop etcd; }");
}

/// Each member's name is its host's pin, so that Kubespray's next run renames none.
pub fn assert_pinned(cluster: &Lab, members: &[(&str, &str)]) {
    let listing = cluster.runbook(&["inventory", "-i", &cluster.inventory(), "--list"]).json();
    let live = etcdctl(members[0].0, "member list");
    for (host, name) in members {
        assert_eq!(listing["_meta"]["hostvars"][host]["etcd_member_name"], *name);
        let member = live["members"].as_array().unwrap().iter().find(|member| member["name"] == *name).unwrap();
        assert_eq!(member["peerURLs"][0], format!("https://{}:2380", address(host)));
        sh(host, "test -s /etc/ssl/etcd/ssl/ca-key.pem");
    }
    assert_eq!(group(cluster, "etcd"), members.iter().map(|(host, _)| *host).collect::<Vec<_>>().join(","));
}

/// The running API servers, kubeadm-config and the worker's proxy name these servers and no others.
pub fn assert_lists(control_planes: &[&str], members: &[&str]) {
    let listed = |text: &str, port: u16| {
        let pattern = regex::Regex::new(&format!(r"(10\.[0-9.]+):{port}")).unwrap();
        let mut found: Vec<String> = pattern.captures_iter(text).map(|found| found[1].to_owned()).collect();
        found.sort();
        found
    };
    let addresses = |hosts: &[&str]| listed(&hosts.iter().map(|host| address(host) + ":1 ").collect::<String>(), 1);
    for host in control_planes {
        assert_eq!(listed(&sh(host, "pgrep -ax kube-apiserver"), 2379), addresses(members), "on {host}");
        assert_eq!(sh(host, "grep -h server: /etc/kubernetes/admin.conf"), "server: https://127.0.0.1:6443");
    }
    let config =
        kubectl(control_planes[0], "-n kube-system get cm kubeadm-config -o jsonpath={.data.ClusterConfiguration}");
    assert_eq!(listed(&config, 2379), addresses(members));
    assert_eq!(listed(&sh("w1", "cat /etc/nginx/nginx.conf"), 6443), addresses(control_planes));
}

/// Does the work while asking these hosts' API servers in turn, and requires that one was ready every time.
fn with_some_api_ready(hosts: &[&str], work: impl FnOnce()) {
    let (mut rounds, ask) = (Vec::new(), "curl -skf -m 5 https://127.0.0.1:6443/readyz");
    // One that is asked too early may be up by the time that the other goes down.
    during(|| rounds.push(hosts.iter().chain(&hosts[..1]).any(|host| on(host, ask).code == Some(0))), work);
    assert!(rounds.len() >= 20 && rounds.iter().all(|was_ready| *was_ready), "{rounds:?}");
    eprintln!("some API server was ready in each of {} rounds", rounds.len());
}

/// The first node is rebuilt at its old address, and cluster-info holds a foreign CA.
pub fn replay_the_incident(cluster: &Lab) {
    let (before, etcd_ca) = (Before::note("cp2", "cp1"), sh("cp2", "cat /etc/ssl/etcd/ssl/ca.pem"));
    let foreign = sh("cp2", "base64 -w0 /etc/kubernetes/ssl/front-proxy-ca.crt");
    let (edit, public) = (format!("s|authority-data: .*|authority-data: {foreign}|"), "kubectl -n kube-public");
    sh(
        "cp2",
        &format!(
            "export KUBECONFIG=/etc/kubernetes/admin.conf; {public} get cm cluster-info -o yaml | sed '{edit}' | {public} replace -f -"
        ),
    );
    // An election would take all API servers out of readiness before the run has begun.
    make_leader("cp3", &["cp1", "cp2", "cp3"]);
    lab(&["rebuild", "cp1"]).exits(0);

    let writer = Writer::start("cp3");
    with_some_api_ready(&["cp2", "cp3"], || {
        let done = run(cluster.replace("apply", "cp1", "cp1").arg("-vvv")).exits(0);
        assert!(!done.all().contains(&sh("cp1", "sed -n 3p /etc/ssl/etcd/ssl/member-cp1-key.pem")));
        done.says(&[&foreign, "the etcd service etcd4", "etcd voters: 3 -> 2", "etcd voters: 2 -> 3"]);
    });
    writer.assert_nothing_lost("cp1");
    before.assert_replaced(["cp2", "cp3", "cp1"]);
    assert!(!kubectl("cp2", "get cm -A -o yaml").contains(&foreign));
    assert_eq!(sh("cp1", "cat /etc/ssl/etcd/ssl/ca.pem"), etcd_ca);
    assert_pinned(cluster, &[("cp2", "etcd2"), ("cp3", "etcd3"), ("cp1", "etcd4")]);
    assert_eq!(group(cluster, "kube_control_plane"), "cp2,cp3,cp1");
    assert_lists(&["cp1", "cp2", "cp3"], &["cp1", "cp2", "cp3"]);
    crate::new_node::assert_set_up_by_kubespray("cp1");
    run(&mut cluster.replace("apply", "cp1", "cp1")).exits(0).says(&["Nothing to do"]);
}

pub fn back_up(cluster: &Lab) {
    cluster.assert_state("quorum_held", 0);
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    let check = "cd \"$0\"; sha256sum -c SHA256SUMS; tar -tf files.tar; tar -tf etcd-files.tar";
    lab(&["run", "sh", "-ec", check, backups(cluster)[0].to_str().unwrap()])
        .exits(0)
        .says(&["ssl/ca.key", "ssl/ca-key.pem"]);
}

/// The survivor is the rebuilt node, so its programs and certificates are put to the test too.
pub fn restore(cluster: &Lab) {
    let is_too_old_to_bump = etcdctl("cp1", "endpoint status")[0]["Status"]["version"] == "3.4.13";
    let writer = Writer::start("cp1");
    writer.await_writes(10);
    power("stop", &["cp2"]);
    crash_etcd("cp3");
    sh("cp3", "rm -r /var/lib/etcd/member");
    writer.stop();
    cluster.assert_state("quorum_lost", 1);
    let said = run(&mut cluster.apply(RESTORE, &["fenced=cp2"])).exits(0).says(&["restore from cp1"]).all();
    assert_eq!(said.contains("cannot bump the revision"), is_too_old_to_bump, "{said}");
    writer.assert_nothing_lost("cp3");
    assert_serves(&["cp1", "cp3"], &["w1"]);
    assert_lists(&["cp1", "cp3"], &["cp1", "cp3"]);
    assert_eq!([group(cluster, "etcd"), group(cluster, "kube_control_plane")], ["cp3,cp1,cp2"; 2]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_with_docker_the_same_holds() {
    let cluster = Lab::up("kubespray-docker");
    replay_the_incident(&cluster);
    sh("cp1", "docker ps --format '{{.Names}}' | grep -x etcd4");
    back_up(&cluster);
    restore(&cluster);
}

/// Kills the run inside each step in turn, and resumes it to its end.
pub fn kill_inside(cluster: &Lab, mut command: std::process::Command, steps: &[&str]) {
    for step in steps {
        let mut running = Watched::start(&mut command);
        running.reach("task_started", step);
        std::thread::sleep(std::time::Duration::from_millis(15));
        running.kill();
        eprintln!("killed inside {step}");
        command = cluster.command(&["resume", "--yes"]);
    }
    run(&mut command).exits(0);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_a_failure_is_undone_and_a_killed_run_resumes() {
    let cluster = Lab::up("kubespray");
    sh("cp3", "touch /etc/etcd-events.env");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(3).says(&["cp3 runs a second etcd for events"]);
    sh("cp3", "rm /etc/etcd-events.env; mv /etc/ssl/etcd/ssl/ca-key.pem /root/");
    run(cluster.replace("apply", "cp2", "cp4").arg("--dry-run")).exits(0);
    sh("cp2", "mv /etc/ssl/etcd/ssl/ca-key.pem /root/");
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(3).says(&["the CA's key"]);
    for host in ["cp2", "cp3"] {
        sh(host, "mv /root/ca-key.pem /etc/ssl/etcd/ssl/");
    }

    let before = Before::note("cp2", "cp1");
    make_leader("cp3", &["cp1", "cp2", "cp3"]);
    lab(&["rebuild", "cp1"]).exits(0);
    let state =
        || state_of("cp2", &["cp2", "cp3", "w1"], &cluster.inventory()) + &sh("w1", "cat /etc/nginx/nginx.conf");
    let untouched = state();
    crate::harness::wrap_kubeadm("cp1", r#"[ "$1" != join ] && exec /opt/kubeadm "$@""#);
    with_some_api_ready(&["cp2", "cp3"], || {
        run(&mut cluster.replace("apply", "cp1", "cp1")).exits(1).says(&["is rolled back"]);
    });
    assert_eq!(state(), untouched);

    // As on a host that Kubespray has prepared, kubelet starts only with the files that the join brings.
    let kubelet = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/kubespray/kubelet.sh");
    sh(
        "cp1",
        &format!(
            "systemctl stop kubelet; mv /opt/kubeadm /usr/local/bin/; mkdir -p /etc/kubernetes\n{}",
            std::fs::read_to_string(kubelet).unwrap()
        ),
    );
    give_allow_lists(&["cp2", "cp3", "w1"]);
    kill_inside(&cluster, cluster.replace("apply", "cp1", "cp1"), &STEPS);
    assert!(sh("w1", "systemctl show -p IPAddressAllow kubelet").contains(&address("cp1")));
    before.assert_replaced(["cp2", "cp3", "cp1"]);
    assert_lists(&["cp1", "cp2", "cp3"], &["cp1", "cp2", "cp3"]);
    sh("cp1", "pgrep -f 'kubelet.*hostname-override=cp[1]'");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_the_join_is_left_to_kubespray() {
    let cluster = Lab::up("kubespray");
    let inventory = std::fs::read_to_string(cluster.inventory()).unwrap();
    std::fs::write(
        cluster.inventory(),
        inventory.replace("kube_control_plane", "kube-master").replace("kube_node", "kube-node"),
    )
    .unwrap();
    let before = Before::note("cp2", "cp1");
    lab(&["rebuild", "cp1"]).exits(0);
    sh("cp1", "mv /usr/local/bin/kube* /opt/");
    run(&mut cluster.replace("apply", "cp1", "cp1")).exits(3).says(&["no working kubeadm"]);

    run(cluster.replace("apply", "cp1", "cp1").args(["-e", "join=kubespray"]))
        .exits(4)
        .says(&[&format!("ansible-playbook -i {} --become cluster.yml", cluster.inventory()), "runbook resume"]);
    assert_eq!((group(&cluster, "kube-master"), group(&cluster, "etcd")), ("cp2,cp3,cp1".into(), "cp2,cp3,cp1".into()));
    assert_voters(&["cp2", "cp3"]);
    cluster.runbook(&["resume", "--yes"]).exits(4).says(&["cp1 is not a healthy member", "cluster.yml"]);

    sh("cp1", "mv /opt/kube* /usr/local/bin/");
    lab(&["provision", "cp1", "cp2", "etcd4"]).exits(0);
    kill_inside(&cluster, cluster.command(&["resume", "--yes"]), &OTHER_STEPS[..1]);
    before.assert_replaced(["cp2", "cp3", "cp1"]);
    assert_pinned(&cluster, &[("cp2", "etcd2"), ("cp3", "etcd3"), ("cp1", "etcd4")]);
    assert_lists(&["cp1", "cp2", "cp3"], &["cp1", "cp2", "cp3"]);
    run(&mut cluster.replace("apply", "cp1", "cp1")).exits(0).says(&["Nothing to do"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_etcd_has_hosts_of_its_own() {
    let cluster = Lab::up("kubespray-apart");
    cluster.assert_state("quorum_held", 0);
    run(&mut cluster.apply("etcd-defrag", &[])).exits(0);
    kubectl("cp2", "create configmap precious");

    sh("e4", "systemctl -q disable --now kubelet; rm /usr/local/bin/kube*");
    make_leader("e1", &["e1", "e2", "e3"]);
    run(&mut cluster.replace("apply", "e1", "e4")).exits(0).says(&["e4 will run the etcd service etcd4"]);
    assert_pinned(&cluster, &[("e2", "etcd2"), ("e3", "etcd3"), ("e4", "etcd4")]);
    assert_eq!(
        sh("e1", "find /var/lib/etcd /etc/ssl/etcd /etc/etcd.env -type f 2>/dev/null || :; pgrep -x etcd || :"),
        ""
    );
    run(&mut cluster.replace("apply", "e1", "e4")).exits(0).says(&["Nothing to do"]);

    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(0);
    assert_eq!((group(&cluster, "kube_control_plane"), group(&cluster, "etcd")), ("cp2,cp4".into(), "e2,e3,e4".into()));
    assert_eq!(sh("cp4", "ls /etc/ssl/etcd/ssl | grep -v ^node-"), "ca.pem");
    assert_voters(&["e2", "e3", "e4"]);
    assert_nodes_work(&["cp2", "cp4"], &["w1"]);
    assert_lists(&["cp2", "cp4"], &["e2", "e3", "e4"]);

    run(&mut cluster.apply("etcd-backup", &[])).exits(0);
    for host in ["e2", "e3", "e4"] {
        crash_etcd(host);
    }
    cluster.assert_state("stopped_intact", 1);
    run(&mut cluster.apply(RESTORE, &[])).exits(0).says(&["nothing is restored"]);
    for host in ["e2", "e3", "e4"] {
        crash_etcd(host);
        sh(host, "rm -r /var/lib/etcd/member");
    }
    run(&mut cluster.apply(RESTORE, &[&format!("snapshot={}", backups(&cluster)[0].display())])).exits(0);
    kubectl("cp4", "get configmap precious");
    assert_voters(&["e2", "e3", "e4"]);
    assert_nodes_work(&["cp2", "cp4"], &["w1"]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_on_kubespray_the_old_majority_is_quarantined_and_the_cluster_regrown() {
    let cluster = Lab::up("kubespray-apart");
    kubectl("cp2", "create configmap precious");
    power("stop", &["e1", "e2", "e3", "cp1"]);
    power("start", &["e3"]);
    run(&mut cluster.apply(RESTORE, &["fenced=e1,e2"])).exits(3).says(&["-e fenced=cp1,e1,e2"]);
    let mut restoring = Watched::start(&mut cluster.apply(RESTORE, &["fenced=cp1,e1,e2"]));
    restoring.reach("step_finished", "swap");
    restoring.kill();
    power("stop", &["e3"]);
    power("start", &["e3"]);
    assert_eq!(
        sh("e3", "systemctl start etcd 2>/dev/null || :; pgrep -x etcd || :"),
        "",
        "etcd stays off across a reboot"
    );
    kill_inside(
        &cluster,
        cluster.command(&["resume", "--yes"]),
        &["seed/lists", "seed/start_etcd", "start", "workers/proxies", "rebuild/inventory"],
    );
    assert_lists(&["cp2"], &["e3"]);
    assert_eq!(group(&cluster, "etcd"), "e3,e1,e2");

    power("start", &["e1", "e2"]);
    eventually("the old majority takes writes", 120, || lab(&["etcd", "e1", "put", "old", "world"]).code == Some(0));
    cluster.assert_state("split_brain", 1);
    run(&mut cluster.apply("quarantine-member", &["host=e1,e2"])).exits(0);
    power("start", &["cp1"]);
    run(&mut cluster.apply("quarantine-member", &["host=cp2"])).exits(3);
    run(&mut cluster.apply("quarantine-member", &["host=cp1"])).exits(0);

    run(&mut cluster.replace("apply", "e3", "e4")).exits(3).says(&["e1 would be first in the group `etcd`"]);
    run(&mut cluster.apply("add-control-plane", &["new=e1"])).exits(0);
    kill_inside(&cluster, cluster.replace("apply", "e3", "e4"), &OTHER_STEPS[1..2]);
    assert_voters(&["e1", "e4"]);
    assert_lists(&["cp2"], &["e1", "e4"]);
    assert_eq!(group(&cluster, "kube_control_plane"), "cp2,cp1");
    kubectl("cp2", "get configmap precious");
    assert_nodes_work(&["cp2"], &["w1"]);
}
