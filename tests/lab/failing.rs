//! Fails each step of a runbook before its point of no return, and requires the cluster as it was.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::{Lab, items, sh};
use crate::judge::state_of;
use crate::support::{RUNBOOK, eventually, files, run};

const RUNBOOKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/runbooks");

/// With these keys a step does all its work and then counts as failed.
const FAIL: [&str; 2] = ["until: \"false\"", "retries: 0"];

/// What runs on a host, what starts at its boot, and the files that decide both.
const HOST: &str = r#"for unit in kubelet etcd containerd docker runbook-controller-manager k8s-certs-renew.timer; do
  echo "$unit $(systemctl is-enabled $unit 2> /dev/null) $(systemctl is-active $unit | grep -x active)"
done
ps -eo comm= | grep -E '^(etcd|kube-apiserver|kube-controller|kube-scheduler|kube-proxy|nginx)' | sort -u
find /etc/kubernetes /etc/etcd.env* /etc/ssl/etcd /etc/nginx /etc/cni /opt/cni /etc/systemd/system /etc/sysctl.d \
  /etc/modules-load.d /etc/default/kubelet /root/.kube/config -type f -printf '%p %m %u\n' -exec cksum {} + 2> /dev/null | sort
ss -Hltn sport = 10250 | wc -l
ls /var/lib/etcd /var/lib/runbook/lock 2> /dev/null | grep -v '^$\|:$' || :"#;

/// The units, processes and files of these hosts. It needs no API.
pub fn hosts_state(hosts: &[&str]) -> String {
    // A blank host's kubelet starts and fails again and again, so only its being enabled is compared.
    let blank = "[ -e /etc/kubernetes/kubelet.conf ] && cat || sed '/^kubelet /s/ active$/ /'";
    hosts.iter().map(|host| format!("{host}\n{}\n", sh(host, &format!("{{ {HOST}; }} | {{ {blank}; }}")))).collect()
}

/// The same, with etcd's members, the ConfigMaps, Secrets, cordons and taints, and the inventory.
pub fn cluster_state(cluster: &Lab, via: &str, hosts: &[&str]) -> String {
    // The hosts come first: what an undo has reported must hold at once.
    let on_hosts = hosts_state(hosts);
    let taints = || -> String {
        let of_node = |node: &Value| format!("{} {}\n", node["metadata"]["name"], node["spec"]["taints"]);
        items(via, "nodes").iter().map(of_node).collect()
    };
    // A controller removes the taint of a cordon a moment after the cordon.
    let is_cordoned = |node: &Value| node["spec"]["unschedulable"] == true;
    eventually("the taints follow the cordons", 60, || {
        taints().matches("node.kubernetes.io/unschedulable").count()
            == items(via, "nodes").iter().filter(|node| is_cordoned(node)).count()
    });
    // kubelet 1.20 reports NotReady for some seconds after any restart.
    let mut settled = String::new();
    eventually("no node is NotReady", 60, || {
        settled = taints();
        !settled.contains("node.kubernetes.io/not-ready")
    });
    format!("{on_hosts}{settled}{}", state_of(via, &[], &cluster.inventory()))
}

/// The ids of the steps that would run before the point of no return, as the plan has them.
fn steps_before_no_return(cluster: &Lab, runbook: &str, arguments: &[&str]) -> Vec<String> {
    let plan = cluster.runbook(&[&["plan", runbook, "--output", "json"], arguments].concat()).exits(0).json();
    let mut ids = Vec::new();
    for step in plan["steps"].as_array().unwrap() {
        let tasks = step["tasks"].as_array().unwrap();
        if step["action"] == "use" || tasks.iter().all(|task| task["forecast"] == "skipped") {
            continue;
        }
        if step["effect"] == "irreversible" {
            break;
        }
        ids.push(step["id"].as_str().unwrap().to_owned());
        // Such a step is undone if it fails, and is the point of no return once it has succeeded.
        if step["effect"] == "commits" {
            break;
        }
    }
    ids
}

fn source_of(runbook: &str) -> String {
    std::fs::read_to_string(format!("{RUNBOOKS}/{runbook}.yaml")).unwrap()
}

fn find_step<'a>(steps: &'a Value, id: &str) -> Option<&'a Value> {
    steps.as_array()?.iter().find_map(|step| if step["id"] == id { Some(step) } else { find_step(&step["block"], id) })
}

/// The name of the part that this step of a shipped runbook uses.
pub fn used_by(runbook: &str, id: &str) -> String {
    let document: Value = serde_saphyr::from_str(&source_of(runbook)).unwrap();
    let used = find_step(&document["steps"], id).unwrap()["use"].as_str().unwrap();
    Path::new(runbook).with_file_name(used).to_str().unwrap().to_owned()
}

/// The runbook or part that holds a step such as `admit[cp4]/join`, and its text with that step made to fail.
fn failing_source(runbook: &str, step: &str) -> (String, String) {
    if let Some((outer, inner)) = step.split_once('/') {
        return failing_source(&used_by(runbook, outer.split('[').next().unwrap()), inner);
    }
    let source = source_of(runbook);
    // A step in a block is indented further.
    let line = regex::Regex::new(&format!(r"(?m)^( +)- id: {step}\n")).unwrap();
    assert_eq!(line.find_iter(&source).count(), 1, "the line `- id: {step}` of {runbook}");
    let keys: String = FAIL.iter().map(|key| format!("${{1}}  {key}\n")).collect();
    (runbook.to_owned(), line.replace(&source, format!("${{0}}{keys}")).into_owned())
}

/// Copies the shipped runbooks, with one step made to fail, and gives the path of `runbook`'s copy.
fn with_failing_step(directory: &Path, runbook: &str, step: &str) -> PathBuf {
    std::fs::create_dir_all(directory.join("parts")).unwrap();
    for (path, text) in files(Path::new(RUNBOOKS)) {
        let name = path.strip_prefix(RUNBOOKS).unwrap().trim_start_matches('/');
        std::fs::write(directory.join(name), text).unwrap();
    }
    let (holder, text) = failing_source(runbook, step);
    std::fs::write(directory.join(format!("{holder}.yaml")), text).unwrap();
    directory.join(format!("{runbook}.yaml"))
}

#[test]
fn a_failure_is_put_into_a_block_and_into_a_part() {
    for (runbook, step, holder) in [
        ("restore-etcd-quorum", "stop", "restore-etcd-quorum"),
        ("remove-node", "clients/lists", "parts/repoint-clients"),
        ("replace-master", "add_first/grow[cp4]/join", "parts/admit-control-plane"),
    ] {
        let directory = tempfile::TempDir::new().unwrap();
        let copy = with_failing_step(directory.path(), runbook, step);
        run(std::process::Command::new(RUNBOOK).arg("validate").arg(copy)).exits(0);
        let text = std::fs::read_to_string(directory.path().join(format!("{holder}.yaml"))).unwrap();
        let document: Value = serde_saphyr::from_str(&text).unwrap();
        assert_eq!(find_step(&document["steps"], step.rsplit('/').next().unwrap()).unwrap()["until"], "false");
    }
}

/// Applies `runbook` once for each step, failing that step, and requires that `state` is the same after each run.
/// `arguments` name the cluster and the parameters. Gives the steps.
pub fn fail_each_step(cluster: &Lab, runbook: &str, arguments: &[&str], state: impl Fn() -> String) -> Vec<String> {
    let steps = steps_before_no_return(cluster, runbook, arguments);
    assert!(!steps.is_empty(), "{runbook} has no step before its point of no return");
    let before = state();
    let is_chosen =
        |step: &&String| std::env::var("SOAK_STEPS").map_or(true, |ids| ids.split(',').any(|id| id == *step));
    for step in steps.iter().filter(is_chosen) {
        let started = std::time::Instant::now();
        let copy = with_failing_step(&cluster.dir.join("home/failing"), runbook, step);
        let failed = run(cluster.command(&["apply", copy.to_str().unwrap(), "--yes"]).args(arguments));
        let skipped = regex::Regex::new(&format!("(?m)^  skipped {}([: ]|$)", regex::escape(step))).unwrap();
        let was_skipped = failed.code == Some(0) && skipped.is_match(&failed.stderr);
        let failed = if was_skipped { failed } else { failed.says(&["`false` is not true"]) };
        match failed.code {
            // The step turned out to have nothing to do, so the whole run is rolled back instead.
            Some(0) if was_skipped => drop(cluster.roll_back_latest()),
            Some(1 | 3) => {}
            // A step with `on_failure: stop` leaves the choice to the operator.
            Some(4) if !failed.all().contains("the undo of") => drop(cluster.runbook(&["rollback", "--yes"]).exits(0)),
            _ => panic!("{runbook} is not rolled back after {step}:\n{}", failed.all()),
        }
        let after = state();
        let diff = similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(1).to_string();
        assert!(before == after, "{runbook} left this behind after {step} failed:\n{diff}\n{}", failed.all());
        let what = if was_skipped { "was skipped" } else { "failed" };
        eprintln!("{runbook}: {step} {what}, and the cluster is as it was ({} s)", started.elapsed().as_secs());
    }
    steps
}

/// `-i INVENTORY`, and `-e` before each parameter.
pub fn arguments<'a>(inventory: &'a str, params: &[&'a str]) -> Vec<&'a str> {
    ["-i", inventory].into_iter().chain(params.iter().flat_map(|param| ["-e", param])).collect()
}
