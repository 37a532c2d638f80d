use std::sync::Arc;

use super::*;
use crate::decide::etcd::sample::{external_membership, facts, inventory, membership, names, node};
use crate::layout::tests::recorded;
use crate::model::name::HostName;

const INVENTORY: &str = "cp4\n[kube_control_plane]\ncp1\ncp2\ncp3\n[etcd]\ncp1\ncp2\ncp3\n";

struct Case {
    membership: Membership,
    facts: HostFacts,
    is_tainted: bool,
    old: &'static str,
    by_kubespray: bool,
}

impl Case {
    fn kubeadm() -> Self {
        let membership = membership(&[false, true, true]);
        Self { membership, facts: facts(2, "3.5.16-0"), is_tainted: true, old: "cp1", by_kubespray: false }
    }

    fn kubespray() -> Self {
        let mut membership = external_membership(&[false, true, true], "cp2,cp3");
        for (entry, n) in membership.members.iter_mut().zip(1..) {
            entry.member.name = format!("etcd{n}");
        }
        Self { membership, facts: recorded("kubespray-control-plane"), ..Self::kubeadm() }
    }

    /// cp1 is off, and cp4 joins.
    fn decide(&self) -> Result<Assignment> {
        let reachable = Some(Arc::new(self.facts.clone()));
        let state = ClusterState {
            membership: &self.membership,
            inventory: &inventory(INVENTORY),
            facts: names("cp1,cp2,cp3").into_iter().zip([None, reachable.clone(), reachable]).collect(),
            nodes: (1..=3).map(|n| (HostName::new(format!("cp{n}")), node(n, self.is_tainted))).collect(),
            donor: &"cp2".into(),
            donor_facts: &self.facts,
        };
        let request = JoinRequest { new: &names("cp4"), replacing: &names(self.old), by_kubespray: self.by_kubespray };
        Assignment::decide(request, &state)
    }
}

#[test]
fn with_kubeadm_the_new_host_gets_stacked_etcd_and_the_taint_of_the_old_one() {
    let assignment = Case::kubeadm().decide().unwrap();
    assert_eq!(assignment.describe(&"cp4".into()), "cp4 will run an API server and stacked etcd");
    assert_eq!(assignment.peers, ["cp2", "cp3"]);
    assert!(
        assignment.untainted.is_empty()
            && assignment.etcd_member_names.is_empty()
            && assignment.hosts_with_server_lists.is_empty()
    );
    assert_eq!(Case { is_tainted: false, ..Case::kubeadm() }.decide().unwrap().untainted, ["cp4"]);
}

#[test]
fn with_kubespray_the_members_that_stay_keep_their_names_and_every_list_is_updated() {
    let assignment = Case::kubespray().decide().unwrap();
    assert_eq!((&*assignment.etcd_member_names["cp2"], &*assignment.etcd_member_names["cp3"]), ("etcd2", "etcd3"));
    assert!(!["etcd2", "etcd3"].contains(&&*assignment.services["cp4"]));
    assert_eq!(assignment.hosts_with_server_lists, ["cp2", "cp3", "cp4"]);
    assert_eq!(assignment.command, "ansible-playbook -i /site/hosts.ini --become cluster.yml");

    let added = Case { old: "", ..Case::kubespray() }.decide().unwrap();
    assert_eq!(added.hosts_with_server_lists, ["cp1", "cp2", "cp3", "cp4"]);
    assert!(added.command.ends_with("-e ignore_assert_errors=yes"));
}

#[test]
fn what_kubespray_could_not_finish_is_refused() {
    let mut keyless = Case::kubespray();
    keyless.facts.etcd.as_mut().unwrap().has_ca_key = false;
    let pair = external_membership(&[true; 2], "cp1,cp2");
    let cases = [
        (Case { by_kubespray: true, ..Case::kubeadm() }, "this cluster was not set up by Kubespray"),
        (
            Case { by_kubespray: true, membership: pair, ..Case::kubespray() },
            "cp1 must stay until the replacement has joined",
        ),
        (keyless, "cp2 would be first in the group `etcd` but does not have the CA's key"),
    ];
    for (case, refusal) in cases {
        let fault = case.decide().unwrap_err();
        assert!(fault.message.starts_with(refusal), "{fault}");
    }
}
