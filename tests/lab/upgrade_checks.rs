//! What upgrade-cluster refuses because kubeadm would lose it, and the way on from an upgrade that stopped half-way.

use std::process::Command;

use crate::failing::arguments;
use crate::harness::{Lab, address, halt, kubectl, lab, on, sh, try_kubectl};
use crate::support::{Ran, Watched, eventually, run};
use crate::upgrade::{CONTROL_PLANES, VERSION, binaries};

const ACCEPT: &str = "accept_lost_edits=true";
const MANIFESTS: &str = "/etc/kubernetes/manifests";
const PROXY_FLAG: &str = r#"[{"op":"add","path":"/spec/template/spec/containers/0/command/-","value":"--v=3"}]"#;

/// Collects the plans that are not as expected, so that one boot judges every case.
struct Plans<'a> {
    cluster: &'a Lab,
    wrong: Vec<String>,
}

impl Plans<'_> {
    fn expect(&mut self, case: &str, params: &[&str], code: i32, words: &[&str]) {
        let plan = plan(self.cluster, params);
        let is_right = plan.code == Some(code) && words.iter().all(|word| plan.all().contains(word));
        eprintln!("{case}: exit {:?}, {}", plan.code, if is_right { "as expected" } else { "WRONG" });
        if !is_right {
            self.wrong.push(format!("{case}: expected exit {code} and {words:?}:\n{}", plan.all()));
        }
    }
}

fn plan(cluster: &Lab, params: &[&str]) -> Ran {
    let inventory = cluster.inventory();
    let binaries = binaries(cluster);
    let params = [&[VERSION, &binaries], params].concat();
    run(cluster.command(&["plan", "upgrade-cluster"]).args(arguments(&inventory, &params)))
}

fn edit_config_map(name: &str, expression: &str) {
    let kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system";
    sh("cp1", &format!("{kubectl} get configmap {name} -o yaml | sed '{expression}' | {kubectl} replace -f -"));
}

/// sed's own draft must not lie where kubelet would load it.
fn edit_manifest(host: &str, pod: &str, expression: &str) {
    sh(
        host,
        &format!("sed '{expression}' {MANIFESTS}/{pod}.yaml > /root/draft; mv /root/draft {MANIFESTS}/{pod}.yaml"),
    );
}

/// The objects are kubeadm's own. The lab has no CoreDNS to run in them.
fn install_coredns() {
    edit_config_map("kubeadm-config", "s/disabled: true/disabled: false/");
    sh("cp1", "kubeadm init phase addon coredns --config /root/init.yaml");
    kubectl("cp1", "-n kube-system scale deployment coredns --replicas=0");
}

/// The Corefile gets the shape that it had up to 1.32, with another upstream server.
fn edit_addons() {
    edit_config_map("coredns", "s|/etc/resolv.conf|10.0.0.53|; /cache 30/,/}/c\\        cache 30");
    kubectl("cp1", "-n kube-system set resources deployment coredns --limits=memory=512Mi");
    kubectl("cp1", &format!("-n kube-system patch daemonset kube-proxy --type=json -p {PROXY_FLAG}"));
}

fn await_control_planes(cluster: &Lab) {
    for host in CONTROL_PLANES {
        eventually("the API server is ready", 180, || try_kubectl(host, "get --raw /readyz").code == Some(0));
    }
    eventually("the cluster is healthy", 120, || cluster.status().code == Some(0));
}

/// Restores every member from one snapshot with this tool, under new IDs.
fn restore_by_hand(cluster: &Lab, tool: &str, token: &str) {
    let root = |host: &str| cluster.dir.join(format!("hosts/{host}/rootfs/srv"));
    lab(&["etcd", "cp1", "snapshot", "save", "/srv/snapshot.db"]).exits(0);
    let peer = |host: &str| format!("https://{}:2380", address(host));
    let members = CONTROL_PLANES.map(|host| format!("{host}={}", peer(host))).join(",");
    for host in &CONTROL_PLANES[1..] {
        run(Command::new("cp").args([root("cp1").join("snapshot.db"), root(host)])).exits(0);
    }
    for host in CONTROL_PLANES {
        halt(host);
    }
    for host in CONTROL_PLANES {
        let restore = format!(
            "{tool} snapshot restore /srv/snapshot.db --data-dir /srv/restored --name {host} --initial-cluster {members} \
             --initial-advertise-peer-urls {} --initial-cluster-token {token}",
            peer(host)
        );
        sh(
            host,
            &format!(
                "{restore}; rm -r /var/lib/etcd/member; mv /srv/restored/member /var/lib/etcd; rmdir /srv/restored"
            ),
        );
        // The same binary, under a tag that the version check admits.
        sh(host, "ctr -n k8s.io images tag --force lab.test/etcd:3.5.16-0 lab.test/etcd:3.5.21-0");
        edit_manifest(host, "etcd", &format!("s/etcd:3.5.16-0/etcd:3.5.21-0/; s/^  name: etcd$/& # {token}/"));
        sh(host, "systemctl start kubelet");
    }
    await_control_planes(cluster);
}

fn check_space(plans: &mut Plans<'_>) {
    sh("cp1", "mkdir -p /etc/kubernetes/tmp; mount -t tmpfs -o size=32m tmpfs /etc/kubernetes/tmp");
    plans.expect("no space", &[], 3, &["on cp1, kubeadm copies etcd's data", "32.0 MiB free"]);
    sh("cp1", "umount /etc/kubernetes/tmp");
}

fn check_newer_kubeadm(plans: &mut Plans<'_>) {
    let directory = &plans.cluster.dir;
    run(Command::new("cp").args([directory.join("next/kubeadm"), directory.join("hosts/cp2/rootfs/srv")])).exits(0);
    sh("cp2", "mv /usr/local/bin/kubeadm /opt/; mv /srv/kubeadm /usr/local/bin/");
    plans.expect("a newer kubeadm", &[], 3, &["on cp2, could not check kube-apiserver", "install kubeadm v1.33.4"]);
    plans.expect("a newer kubeadm, accepted", &[ACCEPT], 0, &["not all of cp2 could be checked"]);
    sh("cp2", "mv /opt/kubeadm /usr/local/bin/");
}

fn check_addons(plans: &mut Plans<'_>) {
    edit_addons();
    edit_config_map("kube-proxy", &format!("s|server: https://.*|server: https://{}:6443|", address("cp2")));
    let edits = [
        "the Corefile has `forward . 10.0.0.53`",
        "containers[coredns].resources.limits.memory: 512Mi",
        "containers[kube-proxy].command[]: --v=3",
        "kubeconfig.conf in the ConfigMap kube-proxy has the server",
    ];
    plans.expect("edited add-ons", &[], 3, &edits);
    plans.expect("edited add-ons, accepted", &[ACCEPT], 0, &[]);
}

/// The data moves as Kubernetes' guide to a restore has it: only the volume's path changes.
fn check_etcd_manifest(plans: &mut Plans<'_>) {
    halt("cp3");
    sh("cp3", "cp -a /var/lib/etcd /srv/etcd; cd /etc/kubernetes/pki/etcd; cp -a peer.key own.key");
    let edits = [
        "s|path: /var/lib/etcd|path: /srv/etcd|",
        "s|memory: 100Mi|memory: 200Mi|",
        "s|etcd/peer.key|etcd/own.key|",
        r#"s|^    image: .*|&\n    env: [{name: GOGC, value: "50"}]|"#,
        r"s|^    volumeMounts:|&\n    - {name: backups, mountPath: /backups}|",
        r"s|^  volumes:|&\n  - {name: backups, hostPath: {path: /srv}}|",
    ];
    edit_manifest("cp3", "etcd", &edits.join("; "));
    sh("cp3", "systemctl start kubelet");
    await_control_planes(plans.cluster);
    let link = "ln -s /srv/etcd /var/lib/etcd";
    plans.expect("moved data", &[ACCEPT], 3, &["on cp3, etcd keeps its data in /srv/etcd", link]);
    sh("cp3", &format!("mv /var/lib/etcd /var/lib/etcd.stale; {link}"));
    plans.expect("moved data, linked", &[ACCEPT], 0, &[]);
    let named = ["requests.memory: 200Mi", "etcd/own.key", "env[GOGC]", "volumes[backups].hostPath.path: /srv"];
    plans.expect("an edited etcd", &[], 3, &named);
}

fn check_members(plans: &mut Plans<'_>) {
    edit_config_map("kubeadm-config", "/imageTag:/d");
    plans.expect("promotions that are not stored", &[ACCEPT], 3, &["the database on cp1, which has the voter"]);
    restore_by_hand(plans.cluster, "/opt/judge/etcdutl", "sound");
    plans.expect("a restore by 3.5", &[ACCEPT], 0, &[]);
    let old_etcdctl = format!("{}/etcdctl", lab(&["download", "etcd", "3.4.13"]).exits(0).stdout.trim());
    for host in CONTROL_PLANES {
        std::fs::copy(&old_etcdctl, plans.cluster.dir.join(format!("hosts/{host}/rootfs/opt/etcdctl-3.4"))).unwrap();
    }
    restore_by_hand(plans.cluster, "/opt/etcdctl-3.4", "haunted");
    let fix = "s|lab.test/etcd:3.5.21-0|lab.test/etcd:3.5.26-0|";
    plans.expect("a restore by 3.4", &[ACCEPT], 3, &["the database on cp3, which has the zombie member", fix]);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_an_upgrade_that_would_lose_edits_or_data_is_refused() {
    let cluster = Lab::up("upgrade-pinned");
    let mut plans = Plans { cluster: &cluster, wrong: Vec::new() };
    install_coredns();
    plans.expect("a stock cluster", &[], 0, &["cp1 has 0 hand edits"]);
    check_space(&mut plans);
    check_newer_kubeadm(&mut plans);
    check_addons(&mut plans);
    check_etcd_manifest(&mut plans);
    check_members(&mut plans);
    assert!(plans.wrong.is_empty(), "{}", plans.wrong.join("\n\n"));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_second_run_checks_and_finishes_a_half_upgraded_cluster() {
    let cluster = Lab::up("upgrade");
    let binaries = binaries(&cluster);
    install_coredns();
    let mut first = Watched::start(&mut cluster.apply("upgrade-cluster", &[VERSION, &binaries]));
    let started = first.reach("task_started", "control_planes/kubeadm");
    let upgraded = started["host"].as_str().unwrap();
    eventually("kubeadm starts", 60, || on(upgraded, "pgrep -f '^/.*kubeadm upgrade'").code == Some(0));
    first.kill();
    let stopped = cluster.latest_run();
    eventually("kubeadm ends", 600, || on(upgraded, "pgrep -f '^/.*kubeadm upgrade'").code == Some(1));
    await_control_planes(&cluster);
    let again = |params: &[&str]| {
        let params = [&[VERSION, &binaries], params].concat();
        run(cluster.apply("upgrade-cluster", &params).args(["--take-over", &stopped]))
    };

    edit_addons();
    edit_manifest(upgraded, "kube-scheduler", r"/- kube-scheduler$/a\    - --v=1");
    let flag = format!("on {upgraded}, kube-scheduler has --v=1");
    let refused = plan(&cluster, &[]).exits(3).says(&[&flag]).all();
    assert!(
        refused.matches("kubeadm would drop that").count() == 4 && !refused.contains("could not check"),
        "{refused}"
    );

    again(&[ACCEPT]).exits(0).says(&["Redo this hand edit", &flag, "forward . 10.0.0.53"]);
    let addons = kubectl("cp1", "-n kube-system get configmap/coredns deployment/coredns daemonset/kube-proxy -o yaml");
    assert!(["10.0.0.53", "512Mi", "--v=3"].iter().all(|edit| !addons.contains(edit)), "{addons}");
    let look = "  - {hosts: 'cp1,cp2,cp3', upgrade.hand_edits: {addons: true}}\n";
    cluster.apply_steps(look).exits(0);
}
