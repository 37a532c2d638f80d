//! The product's account of where a pod fits, against the real scheduler's, on seeded random cases.

use serde_json::{Value, json};

use crate::harness::{Lab, items, kubectl, sh};
use crate::support::eventually;

struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn some(&mut self, most: usize, make: impl Fn(&mut Self) -> Value) -> Vec<Value> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    fn rarely(&mut self, one_in: usize, make: impl Fn(&mut Self) -> Value) -> Value {
        if self.below(one_in) == 0 { make(self) } else { Value::Null }
    }
}

fn node(dice: &mut Dice, case: &str, name: &str) -> Value {
    let mut taints = dice.some(2, |dice| {
        json!({"key": dice.pick(&["a", "b"]), "value": dice.pick(&["", "1"]), "effect": dice.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"])})
    });
    taints.dedup_by_key(|taint| [taint["key"].clone(), taint["effect"].clone()]);
    let mut labels = json!({"case": case, "host": name, "size": dice.pick(&["1", "5", "x"])});
    if dice.below(4) != 0 {
        labels["disk"] = dice.pick(&["ssd", "hdd"]).into();
    }
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints, "unschedulable": dice.below(10) == 0},
        "status": {"capacity": {"pods": "9", "cpu": "1", "memory": "1Gi"}}})
}

fn container(dice: &mut Dice) -> Value {
    let ports = dice.some(1, |dice| {
        let (protocol, address) = (dice.pick(&["TCP", "TCP", "UDP"]), dice.pick(&["", "0.0.0.0", "192.0.2.1", "192.0.2.2"]));
        json!({"containerPort": 80, "hostPort": dice.pick(&[80, 80, 80, 443, 0]), "protocol": protocol, "hostIP": address})
    });
    let requests =
        json!({"cpu": dice.pick(&["0", "100m", "0.5", "501m"]), "memory": dice.pick(&["0", "1e6", "512Mi", "0.5G"])});
    json!({"name": "main", "image": "lab.test/busybox:1", "ports": ports, "resources": {"requests": requests}})
}

fn toleration(dice: &mut Dice) -> Value {
    let effect = dice.pick(&["", "", "NoSchedule", "NoExecute"]);
    match dice.below(8) {
        0 => json!({"operator": "Exists", "effect": effect}),
        1..=3 => {
            json!({"key": dice.pick(&["a", "b", "node.kubernetes.io/unschedulable"]), "operator": "Exists", "effect": effect})
        }
        _ => json!({"key": dice.pick(&["a", "b"]), "value": dice.pick(&["", "1"]), "effect": effect}),
    }
}

fn node_term(dice: &mut Dice) -> Value {
    let one = |dice: &mut Dice| match dice.below(3) {
        0 => json!({"key": "disk", "operator": dice.pick(&["In", "NotIn"]), "values": [dice.pick(&["ssd", "hdd"])]}),
        1 => json!({"key": "disk", "operator": dice.pick(&["Exists", "DoesNotExist"])}),
        _ => json!({"key": "size", "operator": dice.pick(&["Gt", "Lt"]), "values": [dice.pick(&["1", "3"])]}),
    };
    json!({"matchExpressions": ([vec![one(dice)], dice.some(1, one)].concat())})
}

fn pod(dice: &mut Dice, case: &str, name: &str, node: Option<&str>) -> Value {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    let neighbours = |dice: &mut Dice| {
        let selector = json!({"matchLabels": {"case": case, "app": dice.pick(&["x", "y"])}});
        json!({REQUIRED: [{"topologyKey": dice.pick(&["host", "disk"]), "labelSelector": selector}]})
    };
    let of_nodes = |dice: &mut Dice| json!({REQUIRED: {"nodeSelectorTerms": ([vec![node_term(dice)], dice.some(1, node_term)].concat())}});
    let affinity = json!({"nodeAffinity": dice.rarely(3, of_nodes), "podAffinity": dice.rarely(10, neighbours), "podAntiAffinity": dice.rarely(6, neighbours)});
    let mut selector = json!({"case": case});
    if dice.below(5) == 0 {
        selector["disk"] = dice.pick(&["ssd", "hdd"]).into();
    }
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"case": case, "app": dice.pick(&["x", "y"])}},
        "spec": {"nodeName": node, "nodeSelector": selector, "tolerations": dice.some(3, toleration), "affinity": affinity, "containers": [container(dice)]}})
}

fn create_all(cluster: &Lab, objects: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    std::fs::write(cluster.dir.join("hosts/cp1/rootfs/root/objects.json"), list.to_string()).unwrap();
    kubectl("cp1", "create --validate=false -f /root/objects.json");
}

/// Each case is two Nodes without kubelets, a pod on each, and one to place. The controller-manager, which would taint
/// such Nodes, is stopped for good.
pub fn assert_agreement(cluster: &Lab, cases: usize) {
    sh(
        "cp1",
        "rm /etc/kubernetes/manifests/kube-controller-manager.yaml; while pgrep -x kube-controller; do sleep 0.2; done",
    );
    let (mut dice, mut scenery, mut pods) = (Dice(6), Vec::new(), Vec::new());
    for case in (0..cases).map(|number| format!("case{number}")) {
        for name in ["a", "b"].map(|letter| format!("{case}{letter}")) {
            scenery.extend([node(&mut dice, &case, &name), pod(&mut dice, &case, &name, Some(&name))]);
        }
        pods.push(pod(&mut dice, &case, &case, None));
    }
    create_all(cluster, &scenery);
    kubectl("cp1", "taint nodes -l case node.kubernetes.io/not-ready:NoSchedule-");

    // The product is asked first, about twins that no scheduler takes.
    let mut twins = pods.clone();
    for twin in &mut twins {
        twin["spec"]["schedulerName"] = "nobody".into();
        twin["metadata"]["name"] = format!("twin-{}", twin["metadata"]["name"].as_str().unwrap()).into();
    }
    create_all(cluster, &twins);
    let ask = format!(
        "version: 1\nname: ask\nsteps:\n- for_each: range({cases}) | list\n  pod.why_pending: {{namespace: default, pod: 'twin-case{{{{ item }}}}'}}"
    );
    std::fs::write(cluster.home("ask.yaml"), ask).unwrap();
    let plan = cluster.runbook(&[
        "plan",
        &cluster.home("ask.yaml"),
        "--kubeconfig",
        &crate::pending::kubeconfig(cluster),
        "--output",
        "json",
    ]);
    let told = plan.exits(0).json()["steps"][0]["tasks"].as_array().unwrap().clone();

    create_all(cluster, &pods);
    let mut placed = Vec::new();
    eventually("the scheduler has seen them all", 120, || {
        placed = items("cp1", "pods -l case");
        placed.retain(|pod| {
            pod["metadata"]["name"] == pod["metadata"]["labels"]["case"] && !pod["status"]["conditions"].is_null()
        });
        placed.len() == cases
    });
    let mut fitting = 0;
    for (number, task) in told.iter().enumerate() {
        let pod = placed.iter().find(|pod| pod["metadata"]["name"] == format!("case{number}")).unwrap();
        let (fits, node) = (task["fields"]["fits"].as_array().unwrap(), &pod["spec"]["nodeName"]);
        assert!(
            if node.is_null() { fits.is_empty() } else { fits.contains(node) },
            "case {number}: {}\n{pod:#}",
            task["summary"]
        );
        fitting += usize::from(!node.is_null());
    }
    assert!(told.len() == cases && (cases / 5..=cases * 4 / 5).contains(&fitting), "{fitting} of {} fit", told.len());
    eprintln!("{cases} cases agree: {fitting} fit, {} do not", cases - fitting);
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_scheduler_agrees_on_200_cases() {
    assert_agreement(&Lab::up("small"), 200);
}
