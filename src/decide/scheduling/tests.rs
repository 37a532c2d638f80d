use k8s_openapi::api::core::v1::{Node, Pod};

use super::{Resident, SchedulingState, taints};
use crate::model::yaml;

pub fn object<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(yaml::parse("", text).unwrap().value()).unwrap()
}

pub fn node(name: &str, taints: &[&str]) -> Node {
    let mut node: Node = object(&format!(
        "{{metadata: {{name: {name}, labels: {{host: {name}}}}}, spec: \
         {{}}, status: {{allocatable: {{pods: '9', cpu: '1'}}}}}}"
    ));
    node.spec.as_mut().unwrap().taints = Some(taints.iter().map(|taint| taints::parse(taint).unwrap()).collect());
    node
}

/// `spec` is its fields in flow style, without the braces.
pub fn pod(name: &str, spec: &str) -> Pod {
    object(&format!(
        "{{metadata: {{name: {name}, namespace: web, labels: {{app: a}}}}, spec: {{{spec}}},
          status: {{conditions: [{{type: PodScheduled, status: 'False', reason: Unschedulable}}]}}}}"
    ))
}

pub const INGRESS: &str = "containers: [{name: a, ports: [{containerPort: 80, hostPort: 80}]}]";

pub fn incident() -> SchedulingState {
    SchedulingState {
        nodes: vec![
            node("cp", &["node-role.kubernetes.io/control-plane:NoSchedule"]),
            node("w1", &[]),
            node("w2", &["web=no:NoExecute", "slow:PreferNoSchedule"]),
        ],
        pods: vec![pod("second", INGRESS)],
        residents: Vec::from_iter(Resident::of(&pod("first", &format!("nodeName: w1, {INGRESS}")))),
        ..SchedulingState::default()
    }
}

fn reasons(scheduling: &SchedulingState, spec: &str) -> Vec<String> {
    scheduling.fit(&pod("new", spec)).verdicts[1].reasons()
}

#[test]
fn the_table_gives_each_nodes_reason_and_the_one_taint_is_proposed() {
    let scheduling = incident();
    let fit = scheduling.fit(&scheduling.pods[0]);
    assert_eq!(
        fit.table(9),
        "NODE  BLOCKED BY\ncp    taint node-role.kubernetes.io/control-plane:NoSchedule\n\
         w1    host port 80/TCP is taken by web/first\nw2    taint web=no:NoExecute"
    );
    assert_eq!(
        fit.smallest_change().map(|it| (it.node.as_str(), it.taint_list())),
        Some(("w2", "web=no:NoExecute".into()))
    );
}

#[test]
fn the_smallest_change_is_proposed_and_never_a_protected_or_useless_one() {
    let proposed = |nodes: &[(&str, &[&str])], spec: &str| {
        let nodes = nodes.iter().map(|(name, taints)| node(name, taints)).collect();
        SchedulingState { nodes, ..incident() }
            .fit(&pod("new", spec))
            .smallest_change()
            .map(|verdict| verdict.node.clone())
    };
    let two = &["a:NoSchedule", "b:NoSchedule"][..];
    let evicting = &["a:NoExecute"][..];
    let mild = &["a:NoSchedule"][..];
    assert_eq!(proposed(&[("a", two), ("b", evicting), ("c", mild)], INGRESS).unwrap(), "c");
    assert_eq!(proposed(&[("a", two), ("w1", mild)], INGRESS).unwrap(), "a");
    assert_eq!(
        proposed(
            &[("a", &["node.kubernetes.io/not-ready:NoSchedule"]), ("b", &["CriticalAddonsOnly:NoExecute"])],
            INGRESS
        ),
        None
    );
    assert_eq!(proposed(&[("a", mild), ("b", &[])], INGRESS), None);
    assert_eq!(proposed(&[("a", mild)], "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]"), None);
}

#[test]
fn an_init_container_counts_alone_but_beside_the_sidecars_before_it() {
    let cpu = |amount: &str, more: &str| format!("{{name: c, resources: {{requests: {{cpu: {amount}}}}}{more}}}");
    let sidecar = cpu("300m", ", restartPolicy: Always");
    let init = cpu("800m", "");
    let main = cpu("500m", "");
    let with =
        |first, second| reasons(&incident(), &format!("initContainers: [{first}, {second}], containers: [{main}]"));
    assert_eq!(with(&init, &sidecar), [""; 0]);
    assert_eq!(with(&sidecar, &init), ["cpu: 1100m requested, 1000m free"]);
}

#[test]
fn pods_attract_and_repel() {
    let rule = |kind: &str, app: &str| {
        let term = format!("{{topologyKey: host, labelSelector: {{matchLabels: {{app: {app}}}}}}}");
        format!("affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")
    };
    assert_eq!(reasons(&incident(), &rule("podAntiAffinity", "a")), ["anti-affinity with web/first in the same host"]);
    assert_eq!(reasons(&incident(), &rule("podAffinity", "b")), ["pod affinity matches no pod in the same host"]);
    assert_eq!(reasons(&SchedulingState { residents: Vec::new(), ..incident() }, &rule("podAffinity", "a")), [""; 0]);
    let shy = pod("shy", &format!("nodeName: w1, {}", rule("podAntiAffinity", "a")));
    assert_eq!(
        reasons(&SchedulingState { residents: Vec::from_iter(Resident::of(&shy)), ..incident() }, ""),
        ["anti-affinity with web/shy in the same host"]
    );
}

#[test]
fn what_is_not_modelled_is_said() {
    let spec = "schedulerName: own, topologySpreadConstraints: [{maxSkew: 1, \
                topologyKey: z, whenUnsatisfiable: DoNotSchedule}]";
    assert!(
        incident()
            .fit(&pod("new", spec))
            .table(9)
            .ends_with("Not checked: the rules of the scheduler own; its topology spread constraints.")
    );
}
