use serde_json::json;

use super::host_setup::{Content, File, Module, NodeSetup, Sysctl};
use super::hosts_file::HOSTS_FILE;
use super::kernel;
use super::kubelet_flags::NewNode;
use super::plan::{Comparison, Item, SetupPlan};
use crate::formats::flags::Flags;

const PACKAGED_DROP_IN: &str = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf";
const ENV: &str = "/etc/kubernetes/kubelet.env";
const CONFIG: &str = "/etc/kubernetes/kubelet-config.yaml";
const UNIT: &str = "/etc/systemd/system/kubelet.service";

fn strings(words: &str) -> Vec<String> {
    words.split_whitespace().map(str::to_owned).collect()
}

fn with_file(mut setup: NodeSetup, path: &str, text: &str) -> NodeSetup {
    setup.files.insert(path.to_owned(), File { mode: "644".into(), content: Content::Text(text.to_owned()) });
    setup
}

fn with_sysctl(mut setup: NodeSetup, key: &str, value: &str, is_saved: bool) -> NodeSetup {
    setup.live_sysctls.insert(key.to_owned(), Sysctl { value: value.to_owned(), is_writable: true });
    if is_saved {
        setup.saved_sysctls.insert(key.to_owned(), value.to_owned());
    }
    setup
}

/// A host with the packages of kubelet and kubeadm.
fn packaged() -> NodeSetup {
    let setup = NodeSetup {
        unit: Some("/usr/lib/systemd/system/kubelet.service".into()),
        drop_ins: strings(PACKAGED_DROP_IN),
        environment_files: strings("/var/lib/kubelet/kubeadm-flags.env /etc/default/kubelet"),
        binaries: strings("/usr/bin/kubelet /usr/bin/kubeadm"),
        ..NodeSetup::default()
    };
    with_file(setup, PACKAGED_DROP_IN, "EnvironmentFile=-/etc/default/kubelet\nExecStart=\nExecStart=/usr/bin/kubelet")
}

fn kubeadm_peer(flags: &str) -> NodeSetup {
    let command = format!("/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml {flags}");
    with_file(
        NodeSetup { kubelet_command: strings(&command), ..packaged() },
        "/var/lib/kubelet/config.yaml",
        "maxPods: 110",
    )
}

fn kubespray_peer() -> NodeSetup {
    let flags = format!(
        "--node-ip=10.0.0.2,fd00::2 --hostname-override=cp2 --config={CONFIG} --register-with-taints=a:NoSchedule"
    );
    let setup = NodeSetup {
        kubelet_command: strings(&format!("/usr/local/bin/kubelet {flags}")),
        unit: Some(UNIT.into()),
        environment_files: strings(ENV),
        binaries: strings("/usr/local/bin/kubelet /usr/local/bin/kubeadm /usr/local/bin/crictl"),
        ..NodeSetup::default()
    };
    let setup = with_file(setup, UNIT, "ExecStart=/usr/local/bin/kubelet $ARGS\nIPAddressAllow=10.0.0.2\n");
    let setup = with_file(setup, ENV, &format!("ARGS=\"{flags}\"\n"));
    with_file(
        setup,
        CONFIG,
        "address: \"10.0.0.2\"\nclusterDNS:\n- 10.0.0.2\nresolvConf: /run/systemd/resolve/resolv.conf\n",
    )
}

struct Case {
    host: NodeSetup,
    addresses: &'static str,
    /// How many peers have the same flags.
    peers: usize,
    mounts: &'static str,
    unresolved_endpoint: Option<&'static str>,
}

fn blank() -> Case {
    Case { host: packaged(), addresses: "10.0.0.4 fd00::4", peers: 1, mounts: "", unresolved_endpoint: None }
}

fn plan(peer: &NodeSetup, case: Case) -> SetupPlan {
    SetupPlan::new(&Comparison {
        new: NewNode {
            host: &"cp4".into(),
            name: "cp4",
            addresses: &strings(case.addresses),
            own_flags: &Flags::of_text(case.host.text("/etc/default/kubelet").unwrap_or_default()),
            has_systemd_resolved: false,
        },
        host: &case.host,
        peer_name: "cp2",
        peer,
        all_peers: &vec![peer.kubelet_flags(); case.peers],
        shared_config: &json!({"maxPods": 110}),
        daemon_set_mounts: &strings(case.mounts),
        unresolved_endpoint: case.unresolved_endpoint,
        can_patch_kubelet: true,
        is_control_plane: true,
    })
}

fn written<'a>(plan: &'a SetupPlan, wanted: &str) -> &'a str {
    let text = |item: &'a Item| match item {
        Item::Write { path, text, .. } if path == wanted => Some(text.as_str()),
        _ => None,
    };
    plan.items.iter().find_map(text).unwrap_or_else(|| panic!("{wanted} is not written: {plan:#?}"))
}

fn lines(plan: &SetupPlan) -> Vec<String> {
    plan.items.iter().map(Item::to_string).collect()
}

#[track_caller]
fn assert_refused(plan: &SetupPlan, problem: &str, command: &str) {
    let [fault] = &plan.differences[..] else { panic!("{plan:#?}") };
    assert!(fault.message.contains(problem) && fault.hint.as_ref().unwrap().contains(command), "{fault:?}");
}

#[test]
fn a_stock_host_beside_a_stock_peer_needs_nothing() {
    let plan = plan(&kubeadm_peer(""), blank());
    assert!(plan.items.is_empty() && plan.kubelet_args.is_empty() && plan.config_patch.is_empty(), "{plan:#?}");
    assert!(plan.differences.is_empty() && plan.follow_ups.is_empty(), "{plan:#?}");
}

#[test]
fn kubesprays_unit_takes_the_place_of_the_packaged_one() {
    let plan = plan(&kubespray_peer(), blank());
    assert_eq!(
        written(&plan, UNIT),
        "ExecStart=/usr/local/bin/kubelet $ARGS\nIPAddressAllow=10.0.0.2 10.0.0.4 fd00::4\n"
    );
    assert_eq!(
        written(&plan, ENV),
        format!("ARGS=\"--node-ip=10.0.0.4,fd00::4 --hostname-override=cp4 --config={CONFIG} \"\n")
    );
    assert_eq!(
        written(&plan, CONFIG),
        "address: \"10.0.0.4\"\nclusterDNS:\n- 10.0.0.2\nresolvConf: /etc/resolv.conf\n"
    );
    assert!(!written(&plan, "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf").contains("ExecStart"));
    assert!(lines(&plan).contains(&"link /usr/local/bin/kubelet to /usr/bin/kubelet".to_owned()));
    assert!(plan.follow_ups[0].contains("--register-with-taints=a:NoSchedule") && plan.differences.is_empty());
}

#[test]
fn flags_and_edits_of_a_kubeadm_peer_go_to_the_join() {
    let peer = kubeadm_peer(
        "--cloud-provider external --node-labels=a=b --node-ip=10.0.0.2,fd00::2 --cloud-config=/etc/cloud",
    );
    let peer = with_file(with_file(peer, "/var/lib/kubelet/config.yaml", "maxPods: 63"), "/etc/cloud", "x");
    let plan = plan(&peer, Case { peers: 2, ..blank() });
    let args: Vec<String> = plan.kubelet_args.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(
        args,
        ["cloud-config=/etc/cloud", "cloud-provider=external", "node-ip=10.0.0.4,fd00::4", "node-labels=a=b"]
    );
    assert_eq!(plan.config_patch, [json!({"op": "add", "path": "/maxPods", "value": 63})]);
    assert_eq!(lines(&plan), ["write /etc/cloud"]);
}

#[test]
fn what_no_copy_can_give_is_refused_with_its_command() {
    let dual = kubeadm_peer("--node-ip=10.0.0.2,fd00::2");
    assert_refused(&plan(&dual, Case { addresses: "10.0.0.4", ..blank() }), "network of fd00::2", "`ip6`");

    let in_a_cloud = kubeadm_peer("--provider-id=aws:///i-2");
    assert_refused(&plan(&in_a_cloud, blank()), "no provider ID", "edit /etc/default/kubelet there");
    let own =
        |flag: &str| Case { host: with_file(packaged(), "/etc/default/kubelet", &format!("A={flag}")), ..blank() };
    assert!(plan(&in_a_cloud, own("--provider-id=aws:///i-4")).differences.is_empty());
    assert_refused(&plan(&kubeadm_peer(""), own("--max-pods=250")), "--max-pods=250", "remove --max-pods from");

    let systemd = NodeSetup { systemd_cgroup: Some(true), ..kubeadm_peer("") };
    let cgroupfs = NodeSetup { systemd_cgroup: Some(false), ..packaged() };
    assert_refused(&plan(&systemd, Case { host: cgroupfs, ..blank() }), "SystemdCgroup = false", "restart containerd");
}

#[test]
fn cni_files_are_brought_unless_a_daemon_set_makes_them() {
    let peer = NodeSetup { cni_plugins: strings("bridge calico").into_iter().collect(), ..kubeadm_peer("") };
    let peer = with_file(peer, "/etc/cni/net.d/10-calico.conflist", "{}");
    let peer = with_file(peer, "/etc/cni/net.d/calico.conflist.template", r#"{"nodename": "cp2"}"#);
    let with_calico = plan(&peer, Case { mounts: "/etc/cni/net.d /opt/cni/bin", ..blank() });
    assert_eq!(lines(&with_calico), ["copy /opt/cni/bin/bridge", "write /etc/cni/net.d/calico.conflist.template"]);
    assert_eq!(written(&with_calico, "/etc/cni/net.d/calico.conflist.template"), r#"{"nodename": "cp4"}"#);
    assert_refused(&plan(&peer, Case { mounts: "/", ..blank() }), "no DaemonSet creates it", "10-calico.conflist");
}

#[test]
fn sysctls_and_modules_are_set_now_and_saved() {
    let mut peer = with_sysctl(kubeadm_peer(""), "net.ipv4.ip_forward", "1", false);
    for key in ["net.bridge.bridge-nf-call-iptables", "net.ipv4.conf.bond0.rp_filter", "vm.overcommit_memory"] {
        peer = with_sysctl(peer, key, "1", true);
    }
    peer.saved_modules = strings("br_netfilter megaraid").into_iter().collect();
    peer.modules = peer.saved_modules.iter().map(|name| (name.clone(), Module::Loaded)).collect();
    let mut host =
        with_sysctl(with_sysctl(packaged(), "net.ipv4.ip_forward", "0", false), "vm.overcommit_memory", "1", true);
    assert_refused(&plan(&peer, Case { host: host.clone(), ..blank() }), "br_netfilter", "modprobe br_netfilter");

    host.modules.insert("br_netfilter".into(), Module::Available);
    let planned = plan(&peer, Case { host: host.clone(), ..blank() });
    assert_eq!(written(&planned, kernel::MODULES_FILE), "br_netfilter\n");
    assert_eq!(
        written(&planned, kernel::SYSCTL_FILE),
        "net.bridge.bridge-nf-call-iptables = 1\nnet.ipv4.ip_forward = 1\n"
    );
    assert_eq!(lines(&planned)[2..4], ["set net.bridge.bridge-nf-call-iptables to 1", "set net.ipv4.ip_forward to 1"]);

    let contrary = with_sysctl(host, "vm.overcommit_memory", "2", true);
    assert_refused(&plan(&peer, Case { host: contrary, ..blank() }), "vm.overcommit_memory to 2", "sysctl -w");
}

#[test]
fn the_renewal_timer_is_brought_and_others_are_named() {
    let mut peer =
        with_file(kubespray_peer(), "/renew.sh", "/usr/local/bin/kubeadm certs renew all; /usr/local/bin/crictl rmp");
    peer = with_file(peer, "/backup.sh", "etcdctl snapshot save");
    peer.timers = [("renew.timer".into(), strings("/renew.sh")), ("backup.timer".into(), strings("/backup.sh"))].into();
    let plan = plan(&peer, blank());
    let timer = [
        "link /usr/local/bin/kubeadm to /usr/bin/kubeadm",
        "copy /usr/local/bin/crictl",
        "write /renew.sh",
        "enable renew.timer",
    ];
    assert!(lines(&plan).ends_with(&timer.map(str::to_owned)), "{plan:#?}");
    assert!(plan.follow_ups.iter().any(|line| line.starts_with("Install backup.timer")));
}

#[test]
fn swap_is_allowed_by_what_the_peers_kubelet_runs_with() {
    let kubespray = |text: &str| with_file(kubespray_peer(), CONFIG, text);
    let cases = [
        (kubespray("failSwapOn: False\n"), true),
        (kubespray("failSwapOn: false\n"), true),
        (kubespray("failSwapOn: true\n"), false),
        (kubespray_peer(), false),
        (kubeadm_peer("--fail-swap-on=false"), true),
        (with_file(kubeadm_peer("--fail-swap-on"), "/var/lib/kubelet/config.yaml", "failSwapOn: false"), false),
    ];
    for (peer, expected) in cases {
        assert_eq!(plan(&peer, blank()).allows_swap, expected, "{peer:#?}");
    }
}

#[test]
fn an_endpoint_that_only_the_peers_hosts_file_knows_is_added_to_the_hosts_own() {
    const OWN: &str = "127.0.0.1 localhost";
    const ADDED: &str = "127.0.0.1 localhost\n10.0.0.9 lb\n";
    // The peer's file, the host's, the name that the host cannot resolve, and what is written.
    let cases = [
        ("10.0.0.2 cp2\n10.0.0.9 other LB # ours\n", OWN, Some("lb"), Some(ADDED)),
        ("10.0.0.9 lb\n", OWN, None, None),
        ("10.0.0.9 lb\n", ADDED, Some("lb"), None),
        ("127.0.0.1 lb\n", OWN, Some("lb"), None),
        ("# 10.0.0.9 lb\n10.0.0.8 lb2\n", OWN, Some("lb"), None),
    ];
    for (peers, own, unresolved_endpoint, expected) in cases {
        let case = Case { host: with_file(packaged(), HOSTS_FILE, own), unresolved_endpoint, ..blank() };
        let plan = plan(&with_file(kubeadm_peer(""), HOSTS_FILE, peers), case);
        assert_eq!((!plan.items.is_empty()).then(|| written(&plan, HOSTS_FILE)), expected, "{peers}");
        assert_eq!(plan.added_names.contains_key("lb"), expected.is_some(), "{peers}");
    }
}
