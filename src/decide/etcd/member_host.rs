//! What a host needs before its member is given new data.

use super::host_state::HostState;
use crate::model::fault::Fault;
use crate::model::name::HostName;
use crate::model::text;

/// etcd claims two log files of 64 MB at once.
pub const LOG_BYTES: i64 = 160 << 20;

/// `work` is what is about to happen, such as "restore".
pub fn faults(host: &HostName, state: &HostState, needed_bytes: i64, work: &str) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut refuse = |problem: String, hint: &str| faults.push(Fault::new(format!("{host} {problem}")).hint(hint));
    if let Some(free) = state.free_bytes.filter(|free| *free < needed_bytes) {
        let directory = state.facts.etcd_dir();
        let needed = (needed_bytes >> 20) + 1;
        refuse(
            format!("has {} MiB of disk free in {directory}, and the {work} needs {needed} MiB", free >> 20),
            "free some space there, but do not touch the `member` directory",
        );
    }
    if !state.twins.is_empty() {
        refuse(
            format!("has {}, from which kubelet would start etcd during the {work}", text::list(&state.twins)),
            "move that file out of the manifests directory",
        );
    }
    if let Some(expired) = state.expiring(0).find(|certificate| certificate.path.contains("/etcd/")) {
        refuse(format!("has an expired {}", expired.path), "renew it; `runbook status` says how");
    }
    let Some(etcd) = &state.facts.etcd else { return faults };
    if etcd.flags.get("wal-dir").is_some() {
        refuse(
            "keeps etcd's write-ahead log in a separate --wal-dir".to_owned(),
            &format!("that layout is not supported; {work} it by hand"),
        );
    }
    if let Some(listener) = etcd.peer_listener().filter(|listener| state.facts.lacks_address(&listener.host)) {
        refuse(
            format!("no longer has the address {}, on which its etcd listens", listener.host),
            "give the host that address back; `runbook diagnose` prints the alternative",
        );
    }
    faults.extend(etcd.joining("trial").err().map(|fault| fault.within(host)));
    faults
}
