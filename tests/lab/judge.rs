//! What a healthy cluster is, by the word of kubectl and etcdctl.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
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

fn names(objects: &[Value]) -> BTreeSet<&str> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().or(object["name"].as_str()).unwrap()).collect()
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
        let old_member = members(via).iter().find(|member| member["name"] == old).unwrap()["ID"].as_u64().unwrap();
        Self { ca: sh(via, "cat /etc/kubernetes/pki/ca.crt"), old: old.to_owned(), old_member, marker }
    }

    /// The new host comes last in `control_planes`.
    pub fn assert_replaced(&self, control_planes: [&str; 3]) {
        let (new, started) = (control_planes[2], now());
        let nodes: BTreeSet<&str> = control_planes.into_iter().chain([WORKER]).collect();

        let members = members(new);
        assert_eq!(names(&members), control_planes.into());
        assert!(
            members.iter().all(|member| member["isLearner"] != true && member["ID"] != self.old_member),
            "{members:?}"
        );
        let revision = &etcdctl(new, "endpoint status")[0]["Status"]["header"]["revision"];
        let hashes = etcdctl(new, &format!("endpoint hashkv --cluster --rev {revision}"));
        let hashes: Vec<&Value> = hashes.as_array().unwrap().iter().map(|answer| &answer["HashKV"]["hash"]).collect();
        assert_eq!(hashes, [hashes[0]; 3]);

        assert_eq!(names(&items(new, "nodes")), nodes);
        kubectl(new, "wait --for=condition=Ready node --all --timeout=0s");
        assert_eq!(sh(new, "cat /etc/kubernetes/pki/ca.crt"), self.ca);
        assert_eq!(kubectl(new, &format!("get secret {} -o jsonpath={{.data.kept}}", self.marker)), "cHJlY2lvdXM=");
        assert_eq!(
            kubectl(new, "-n kube-system get secrets -o name"),
            "",
            "a token or the certificates are left in the API"
        );
        self.assert_no_trace(new, &nodes);
        assert_kube_proxy_works(new, &nodes);
        eventually("every node renews its Lease", 30, || {
            let leases = items(new, "leases -n kube-node-lease");
            names(&leases) == nodes
                && leases.iter().all(|lease| lease["spec"]["renewTime"].as_str().unwrap() > started.as_str())
        });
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

/// Only a kube-proxy that is watching a live API server can know of a Service made just now.
fn assert_kube_proxy_works(via: &str, nodes: &BTreeSet<&str>) {
    let name = unique("probe");
    create(
        via,
        &format!(
            "---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{ports: [{{port: 22}}]}}}}\n---\n\
             {{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, ports: [{{name: '', port: 22}}],
               metadata: {{name: {name}, labels: {{kubernetes.io/service-name: {name}}}}}, endpoints: [{{addresses: [{}]}}]}}",
            address(via)
        ),
    );
    let service = kubectl(via, &format!("get service {name} -o jsonpath={{.spec.clusterIP}}"));
    for node in nodes {
        let greeting = format!("echo | timeout 1 busybox nc {service} 22");
        eventually(&format!("{node} reaches a new Service"), 60, || on(node, &greeting).stdout.starts_with("SSH-2.0"));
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
    acknowledged: Option<JoinHandle<Vec<String>>>,
}

impl Writer {
    pub fn start(via: &'static str) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let acknowledged = std::thread::spawn(move || {
            let attempts =
                std::iter::repeat_with(|| unique("write")).take(2000).take_while(|_| !stopped.load(Ordering::Relaxed));
            let write = |name: &String| {
                std::thread::sleep(std::time::Duration::from_millis(200));
                try_kubectl(via, &format!("create configmap {name}")).code == Some(0)
            };
            attempts.filter(write).collect()
        });
        Self { stop, acknowledged: Some(acknowledged) }
    }

    pub fn assert_nothing_lost(mut self, read_via: &str) {
        self.stop.store(true, Ordering::Relaxed);
        let (acknowledged, stored) = (self.acknowledged.take().unwrap().join().unwrap(), items(read_via, "configmaps"));
        assert!(acknowledged.len() >= 10, "only {} writes were acknowledged", acknowledged.len());
        let lost: Vec<_> = acknowledged.iter().filter(|name| !names(&stored).contains(name.as_str())).collect();
        assert!(lost.is_empty(), "lost: {lost:?}");
        eprintln!("{} acknowledged writes, none lost", acknowledged.len());
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.acknowledged.take().map(JoinHandle::join);
    }
}
