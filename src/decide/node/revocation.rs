//! What to do about the credentials on a removed host that is unreachable.

use super::roles::NodeRoles;
use crate::layout::etcd::EtcdTopology;
use crate::model::name::HostName;
use crate::model::shell::quote;

/// rotate-ca refuses to rotate the CA of an etcd that is not stacked.
pub fn rotation_command(topology: EtcdTopology) -> &'static str {
    match topology {
        EtcdTopology::Stacked => "runbook apply rotate-ca -i INVENTORY",
        EtcdTopology::External => "runbook apply rotate-ca -i INVENTORY -e keep_etcd_ca=true",
    }
}

pub fn advice(host: &HostName, roles: NodeRoles, topology: EtcdTopology) -> String {
    let rotate = format!("make them invalid:\n  {}", rotation_command(topology));
    let (held, remedy) = match roles {
        NodeRoles::WORKER => {
            ("its kubelet's client certificate, with which it can register again until that expires", rotate)
        }
        NodeRoles { api: false, .. } => (
            "its certificates for etcd, with which it can read and change all data; etcd's data with every Secret; \
             and perhaps the key of etcd's CA",
            "replace etcd's CA by hand. rotate-ca cannot do that for this etcd.".to_owned(),
        ),
        NodeRoles { api: true, .. } => (
            "the keys of the CAs, which can issue any certificate; sa.key, which signs service account tokens; \
             admin.conf; its certificates for etcd; and, if it ran an etcd member, etcd's data with every Secret",
            match topology {
                EtcdTopology::Stacked => rotate,
                EtcdTopology::External => format!("{rotate}\nThat keeps etcd's CA, which you must replace by hand."),
            },
        ),
    };
    format!(
        "The credentials on {host} stay valid, because Kubernetes cannot revoke a certificate. The host has {held}. \
         Wipe its disk or, if it comes back, run:\n  runbook apply remove-node -i INVENTORY -e node={}\n\
         If somebody else may get at its disk, {remedy}",
        quote(host)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_names_what_the_host_had_and_a_command_that_the_layout_accepts() {
        let advise = |roles, topology| advice(&"old".into(), roles, topology);
        assert!(advise(NodeRoles::BOTH, EtcdTopology::Stacked).ends_with("rotate-ca -i INVENTORY"));
        assert!(advise(NodeRoles::WORKER, EtcdTopology::External).ends_with("-e keep_etcd_ca=true"));
        assert!(advise(NodeRoles::BOTH, EtcdTopology::External).contains("keep_etcd_ca=true\nThat keeps etcd's CA"));
        let of_etcd_host = advise(NodeRoles { etcd: true, api: false }, EtcdTopology::External);
        assert!(!of_etcd_host.contains("sa.key") && !of_etcd_host.contains("apply rotate-ca"), "{of_etcd_host}");
    }
}
