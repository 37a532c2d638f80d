//! Hosts that hold no cluster of a known layout.

use crate::harness::Sandbox;

#[test]
#[ignore = "needs sshd: make test"]
fn hosts_of_no_known_layout_are_not_taken_for_kubeadm() {
    let sandbox = Sandbox::new();
    for command in ["diagnose", "status"] {
        sandbox.runbook(&format!("{command} -i inventory.ini")).exits(3).says(&["the layout is unknown", "h1, h2, h3"]);
    }
}
