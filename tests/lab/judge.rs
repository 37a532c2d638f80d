//! What a healthy cluster is, by the word of kubectl and etcdctl.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use serde_json::Value;

use crate::harness::{address, create, etcdctl, items, kubectl, on, sh, try_kubectl};
use crate::support::eventually;

const WORKER: &str = "w1";

/// What must come through a replacement unchanged, and what must not.
pub struct Before {
    ca: String,
    old: String,
    old_member: u64,
    marker: String,
}

fn members(via: &str) -> Vec<Value> {
    etcdctl(via, "member list")["members"].as_array().unwrap().clone()
}

fn peer(member: &Value) -> &str {
    member["peerURLs"][0].as_str().unwrap().trim_start_matches("https://").trim_end_matches(":2380")
}

fn names(objects: &[Value]) -> BTreeSet<&str> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect()
}

pub fn now() -> String {
    jiff::Timestamp::now().strftime("%FT%T").to_string()
}

fn unique(prefix: &str) -> String {
    format!("{prefix}-{}", jiff::Timestamp::now().as_millisecond())
}

impl Before {
    pub fn note(via: &str, old: &str) -> Self {
        let marker = unique("marker");
        kubectl(via, &format!("create secret generic {marker} --from-literal=kept=precious"));
        let old_member =
            members(via).iter().find(|member| peer(member) == address(old)).unwrap()["ID"].as_u64().unwrap();
        Self { ca: sh(via, "cat /etc/kubernetes/pki/ca.crt"), old: old.to_owned(), old_member, marker }
    }

    /// The new host comes last in `control_planes`.
    pub fn assert_replaced(&self, control_planes: [&str; 3]) {
        let new = control_planes[2];
        let nodes: BTreeSet<&str> = control_planes.into_iter().chain([WORKER]).collect();
        assert!(members(new).iter().all(|member| member["ID"] != self.old_member));
        assert_eq!(names(&items(new, "nodes")), nodes);
        kubectl(new, "wait --for=condition=Ready node --all --timeout=0s");
        assert_eq!(sh(new, "cat /etc/kubernetes/pki/ca.crt"), self.ca);
        assert_eq!(kubectl(new, &format!("get secret {} -o jsonpath={{.data.kept}}", self.marker)), "cHJlY2lvdXM=");
        assert_eq!(
            kubectl(
                new,
                "-n kube-system get secrets -o name --field-selector type!=kubernetes.io/service-account-token"
            ),
            "",
            "a token or the certificates are left in the API"
        );
        self.assert_no_trace(new, &nodes);
        assert_eq!(names(&items(new, "leases -n kube-node-lease")), nodes);
        assert_serves(&control_planes, &[WORKER]);
    }

    fn assert_no_trace(&self, via: &str, nodes: &BTreeSet<&str>) {
        let settings = "get cm -A -o yaml --field-selector metadata.name!=kube-root-ca.crt";
        let old_endpoint = format!("{}:6443", address(&self.old));
        assert!(!kubectl(via, settings).contains(&old_endpoint), "a ConfigMap still names {old_endpoint}");
        for node in nodes {
            assert_eq!(sh(node, "ls /var/lib/runbook 2>/dev/null | grep -x -e lock -e jobs || :"), "", "on {node}");
            if *node != self.old {
                assert_eq!(sh(node, &format!("grep -l '{old_endpoint}' /etc/kubernetes/*.conf || :")), "", "on {node}");
            }
        }
        if !nodes.contains(self.old.as_str()) {
            assert_eq!(kubectl(via, &format!("get pods -A -o name --field-selector spec.nodeName={}", self.old)), "");
        }
    }
}

/// These are all the voters and hold the same data, and these nodes work.
pub fn assert_serves(control_planes: &[&str], workers: &[&str]) {
    assert_voters(control_planes);
    assert_nodes_work(control_planes, workers);
}

pub fn assert_voters(hosts: &[&str]) {
    let via = hosts[hosts.len() - 1];
    let members = members(via);
    let peers: BTreeSet<String> = members.iter().map(|member| peer(member).to_owned()).collect();
    assert_eq!((peers, members.len()), (hosts.iter().map(|host| address(host)).collect(), hosts.len()));
    assert!(members.iter().all(|member| member["isLearner"] != true), "{members:?}");
    let revision = hosts.iter().map(|host| etcd_header(host).revision).min().unwrap();
    let hashes = etcdctl(via, &format!("endpoint hashkv --cluster --rev {revision}"));
    let hashes: Vec<&Value> = hashes.as_array().unwrap().iter().map(|answer| &answer["HashKV"]["hash"]).collect();
    assert_eq!(hashes, vec![hashes[0]; hosts.len()]);
}

pub fn assert_nodes_work(control_planes: &[&str], workers: &[&str]) {
    let (via, started) = (control_planes[control_planes.len() - 1], now());
    let nodes: BTreeSet<&str> = control_planes.iter().chain(workers).copied().collect();
    kubectl(via, &format!("wait --for=condition=Ready --timeout=0s node {}", Vec::from_iter(nodes.clone()).join(" ")));
    assert_kube_proxy_works(via, &nodes);
    eventually("every node and both leaders renew their Leases", 60, || {
        let mut leases = items(via, "leases -A");
        leases.retain(|lease| lease["spec"]["renewTime"].as_str().unwrap_or_default() > started.as_str());
        nodes.iter().chain(&["kube-controller-manager", "kube-scheduler"]).all(|name| names(&leases).contains(name))
    });
}

pub struct Header {
    pub cluster: u64,
    pub revision: u64,
}

pub fn etcd_header(host: &str) -> Header {
    let header = &etcdctl(host, "endpoint status")[0]["Status"]["header"];
    Header { cluster: header["cluster_id"].as_u64().unwrap(), revision: header["revision"].as_u64().unwrap() }
}

/// A member's process, its database's inode, what lies beside that, and the host's configuration.
pub fn data_on(host: &str) -> String {
    sh(
        host,
        "pgrep -x etcd; cd /var/lib/etcd; ls -Ai . member/snap/db; find /etc/kubernetes -type f | sort | xargs sha256sum",
    )
}

/// Only a kube-proxy that is watching a live API server can know of a Service made just now.
fn assert_kube_proxy_works(via: &str, nodes: &BTreeSet<&str>) {
    let name = unique("probe");
    let served = kubectl(via, "api-versions");
    let version = served.lines().find(|line| line.starts_with("discovery.k8s.io/")).unwrap();
    create(
        via,
        &format!(
            "---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{ports: [{{port: 22}}]}}}}\n---\n\
             {{apiVersion: {version}, kind: EndpointSlice, addressType: IPv4, ports: [{{name: '', port: 22}}],
               metadata: {{name: {name}, labels: {{kubernetes.io/service-name: {name}}}}}, endpoints: [{{addresses: [{}]}}]}}",
            address(via)
        ),
    );
    let service = kubectl(via, &format!("get service {name} -o jsonpath={{.spec.clusterIP}}"));
    for node in nodes {
        let greeting = format!("echo | timeout 1 busybox nc {service} 22");
        // After several restarts of its API server, a watch waits up to a minute before it connects again.
        eventually(&format!("{node} reaches a new Service"), 120, || on(node, &greeting).stdout.starts_with("SSH-2.0"));
    }
}

/// Everything that a run could change: files, objects and members.
pub fn state_of(via: &str, hosts: &[&str], inventory: &str) -> String {
    let files = "find /etc/kubernetes -type f -printf '%p %m %u ' -exec sha256sum {} \\; | sort; ls /var/lib/runbook/lock 2>&1 || :";
    let data = |object: &Value| {
        format!("{} {} {}\n", object["metadata"]["name"], object["data"], object["spec"]["unschedulable"])
    };
    // Signatures come and go with tokens, a moment after them.
    let settled = || !kubectl(via, "-n kube-public get cm cluster-info -o yaml").contains("jws-");
    eventually("cluster-info has no stale signature", 60, settled);
    let objects: String = items(via, "cm,secrets,nodes -A").iter().map(data).collect();
    let on_hosts: String = hosts.iter().map(|host| format!("{host}\n{}\n", sh(host, files))).collect();
    format!("{on_hosts}{objects}{:?}\n{}", members(via), std::fs::read_to_string(inventory).unwrap())
}

/// A client that keeps writing through one API server.
pub struct Writer {
    stop: Arc<AtomicBool>,
    acknowledged: Arc<Mutex<Vec<String>>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(via: &'static str) -> Self {
        let (stop, acknowledged) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
        let (stopped, log) = (stop.clone(), acknowledged.clone());
        let thread = std::thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                let name = unique("write");
                if try_kubectl(via, &format!("create configmap {name}")).code == Some(0) {
                    log.lock().unwrap().push(name);
                }
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
        });
        Self { stop, acknowledged, thread: Some(thread) }
    }

    pub fn await_writes(&self, count: usize) {
        eventually("enough writes", 60, || self.acknowledged.lock().unwrap().len() >= count);
    }

    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    pub fn assert_nothing_lost(mut self, read_via: &str) {
        self.stop();
        self.thread.take().unwrap().join().unwrap();
        let (acknowledged, stored) = (self.acknowledged.lock().unwrap().clone(), items(read_via, "configmaps"));
        assert!(acknowledged.len() >= 10, "only {} writes were acknowledged", acknowledged.len());
        let lost: Vec<_> = acknowledged.iter().filter(|name| !names(&stored).contains(name.as_str())).collect();
        assert!(lost.is_empty(), "lost: {lost:?}");
        eprintln!("{} acknowledged writes, none lost", acknowledged.len());
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stop();
        self.thread.take().map(JoinHandle::join);
    }
}
