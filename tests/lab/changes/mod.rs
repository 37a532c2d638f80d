//! Changes to a living cluster: flags, the endpoint, addresses, the CAs and the encryption key.

pub mod address;
pub mod ca;
pub mod encryption;
mod interrupted;
pub mod reconfigure;

use crate::harness::{Lab, create, items, kubectl, lab, on, sh};
use crate::workload::{during, start_site, undisturbed};

/// The control-plane nodes, by name.
fn control_planes() -> Vec<String> {
    let names = kubectl("cp1", "get nodes -l node-role.kubernetes.io/control-plane -o jsonpath={..metadata.name}");
    names.split(' ').map(str::to_owned).collect()
}

/// Prints the directory in which kubelet keeps the token and the CA of the pod `client`.
const CLIENTS_VOLUME: &str =
    r#"grep -lsx clients /var/lib/kubelet/pods/*/volumes/*projected/*/namespace | head -n 1 | xargs dirname"#;

/// A request with what that pod has mounted now.
fn as_the_pod() -> String {
    format!(
        r#"cd "$({CLIENTS_VOLUME})"; server=$(sed -n 's/ *server: //p' /etc/kubernetes/kubelet.conf)
        kubectl --kubeconfig /dev/null --server "$server" --certificate-authority ca.crt --token "$(cat token)" \
          --request-timeout 20s get --raw /api"#
    )
}

/// Boots a cluster with a pod that has a service account, and a token in a Secret.
pub fn boot(profile: &str) -> Lab {
    let cluster = Lab::up(profile);
    kubectl("cp1", "create namespace clients");
    create(
        "cp1",
        "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: client, namespace: clients}, spec: {
          selector: {matchLabels: {app: client}}, template: {metadata: {labels: {app: client}}, spec: {nodeName: w1,
          terminationGracePeriodSeconds: 1, containers: [{name: main, image: 'lab.test/busybox:1', args: [sleep, '99999']}]}}}}",
    );
    lab(&["kube", "cp1", "-n", "clients", "rollout", "status", "deployment/client"]).exits(0);
    ca::create_a_token_secret();
    if control_planes().len() > 1 {
        balance_by_readiness();
        start_site("cp1", "w1");
    }
    cluster
}

/// A balancer that checks only the port sends clients to an API server that is starting, and still answers 403.
fn balance_by_readiness() {
    let check =
        r"s|^  default-server check .*|& check-ssl verify none\n  option httpchk GET /readyz\n  timeout check 5s|";
    sh("lb1", &format!("sed -i '{check}' /etc/haproxy/haproxy.cfg; systemctl reload haproxy"));
}

/// With several control-plane nodes, requires that all through the work no request to the endpoint fails twice in a row,
/// no write is lost, and a site with a budget answers.
fn without_outage<T>(work: impl FnOnce() -> T) -> T {
    if control_planes().len() == 1 {
        return work();
    }
    let (mut written, mut retries, mut failures) = (Vec::new(), 0, Vec::new());
    let request = || {
        let mut attempt = |host: &str, command: &dyn Fn(&str) -> String| {
            for is_retry in [false, true] {
                let name = format!("write-{}", jiff::Timestamp::now().as_millisecond());
                let ran = on(host, &command(&name));
                match (ran.code, is_retry) {
                    (Some(0), _) => return Some(name),
                    (_, false) => retries += 1,
                    (_, true) => failures.push(format!("{} {host}: {}", crate::judge::now(), ran.all())),
                }
            }
            None
        };
        let admin = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 20s";
        let write =
            |name: &str| format!("{admin} -n clients create secret generic {name} --from-literal=kept=precious");
        written.extend(attempt("cp1", &write));
        attempt("w1", &|_| as_the_pod());
    };
    let outcome = undisturbed(&["cp1", "cp2"], || during(request, work));
    assert!(failures.is_empty(), "{failures:#?}");
    let stored = items("cp1", "secrets -n clients");
    let lost = Vec::from_iter(written.iter().filter(|name| stored.iter().all(|it| it["metadata"]["name"] != **name)));
    assert!(written.len() >= 10 && lost.is_empty(), "of {} writes, these are lost: {lost:?}", written.len());
    eprintln!("{} writes and as many reads by the pod, {retries} retries, none failed or lost", written.len());
    outcome
}

fn process_of(host: &str, name: &str) -> String {
    sh(host, &format!("pgrep -a '^{name}'"))
}
