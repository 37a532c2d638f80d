//! Resets a host, and keeps its data and keys in the run's directory there.

use super::context::{Reader, Writer, require};
use crate::layout::facts::host::HostFacts;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::{Script, one_liner, script};

#[derive(Clone, Copy)]
pub enum ResetPart {
    Etcd,
    Node,
}

/// Data on a disk of its own is copied, not renamed, when it is set aside.
pub async fn require_room(cx: &Reader<'_>, host: &HostName, facts: &HostFacts) -> Result<()> {
    let told = cx.cluster.fleet.host(host)?.inspect(script!("scripts/missing-room.sh" for facts)).await?;
    let missing_kib = told.stdout.trim().parse::<i64>().unwrap_or(0);
    require(missing_kib <= 0, || {
        format!("{host} needs {} MiB more disk space to back up {}", missing_kib / 1024 + 1, facts.etcd_dir())
    })
    .map_err(|fault| fault.hint("free that much, or point `runbook_host_dir` at a larger disk"))
}

/// The reset comes after the point of no return.
pub async fn require_kubeadm(cx: &Reader<'_>, host: &HostName, facts: &HostFacts) -> Result<()> {
    let found = cx.cluster.fleet.host(host)?.inspect(one_liner!("has_command kubeadm")).await?;
    let needs_kubeadm = facts.has_joined() || facts.standalone_member().is_some();
    require(found.rc == 0 || !needs_kubeadm, || format!("{host} has no kubeadm, so it cannot be reset"))
        .map_err(|fault| fault.hint("install kubeadm there, or set `bin_dir` in the inventory to its directory"))
}

/// Makes a host blank again that was so before a join. `first` runs in the same job.
pub async fn undo_join(cx: &Writer<'_>, first: Script, parts: &[ResetPart]) -> Result<String> {
    reset(cx, first, parts, script!("scripts/undo-join.sh")).await
}

/// `first` and `last` run in the same job. Gives the directory that holds what was set aside.
pub async fn reset(cx: &Writer<'_>, first: Script, parts: &[ResetPart], last: Script) -> Result<String> {
    cx.cluster.forget(&cx.host()?.name).await;
    let script = first.then(reset_script(&*cx.facts().await?, parts)).then(last);
    cx.change("the reset", script.then(one_liner!(r#"printf %s "$ASIDE""#))).await
}

fn reset_script(facts: &HostFacts, parts: &[ResetPart]) -> Script {
    let of_part = |part: &ResetPart| match part {
        ResetPart::Etcd => script!("scripts/reset-etcd.sh" for facts),
        ResetPart::Node => script!("scripts/reset-node.sh" for facts),
    };
    parts.iter().map(of_part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::{ASIDE, HostKind, Rig};

    #[test]
    fn a_host_of_each_layout_is_blank_afterwards_and_keeps_its_data() {
        for kind in HostKind::ALL {
            let rig = Rig::new(kind);
            for _ in 0..2 {
                rig.run(reset_script(&rig.facts(), &[ResetPart::Etcd, ResetPart::Node]));
                assert_eq!(rig.facts().leftovers, [""; 0], "{kind:?}");
                assert_eq!(rig.processes(), [""; 0], "{kind:?}");
            }
            let kept = rig.read(&format!("{ASIDE}/var/lib/etcd/member/snap/db"));
            assert_eq!(kept.is_some(), HostKind::WITH_ETCD.contains(&kind), "{kind:?}");
        }
    }

    #[test]
    fn the_undo_of_a_join_removes_the_cni_file_that_a_daemon_set_has_written_and_all_keys() {
        let rig = Rig::blank();
        rig.write("/etc/cni/net.d/own.conf", "it was there before");
        let join = |facts: &HostFacts| {
            let joined =
                one_liner!(r#"echo key > "$PKI_DIR/ca.key"; echo subnet > "$CNI_CONFIG_DIR/pod.conflist""# for facts);
            crate::operations::join::pki::begin_join(facts).then(joined)
        };
        let undo = |facts: &HostFacts| reset_script(facts, &[ResetPart::Node]).then(script!("scripts/undo-join.sh"));
        rig.assert_reversible(join, |rig| assert!(!rig.facts().is_blank()), undo);
        assert_eq!(rig.read(&format!("{ASIDE}/etc/kubernetes/pki/ca.key")), None);
    }
}
