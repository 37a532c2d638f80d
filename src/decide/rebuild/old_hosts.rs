//! Whether every old control-plane node is gone for good.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::template::SavedHost;
use crate::decide::node::identity::Identity;
use crate::decide::node::liveness;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;

/// A host of the inventory.
pub struct SeenHost {
    pub identity: Identity,
    /// Whether the inventory lists it for the control plane or for etcd.
    pub is_listed: bool,
    /// `None` if it is unreachable.
    pub facts: Option<Arc<HostFacts>>,
}

#[derive(Debug, Default)]
pub struct OldHosts {
    /// The inventory's hosts that must stay off.
    pub fenced: Vec<String>,
    /// The old addresses that no host of the inventory has.
    pub unlisted_addresses: Vec<String>,
    /// The addresses of both.
    pub fenced_addresses: BTreeSet<String>,
    /// The names and addresses that clients must no longer use.
    pub stale: BTreeSet<String>,
}

impl OldHosts {
    /// `declared` are the hosts and addresses that the operator declares off.
    pub fn check(
        saved: &[SavedHost],
        seen: &[SeenHost],
        new: &[HostName],
        declared: &[String],
        snapshot: &str,
    ) -> Result<Self> {
        let (fresh, others): (Vec<&SeenHost>, Vec<&SeenHost>) =
            seen.iter().partition(|it| new.contains(&it.identity.host));
        let has_control_plane =
            |host: &&SeenHost| host.facts.as_ref().is_some_and(|it| it.is_control_plane() || it.etcd.is_some());
        let alive: Vec<&HostName> = seen.iter().filter(has_control_plane).map(|host| &host.identity.host).collect();
        if !alive.is_empty() {
            return Err(Fault::new(format!("a control plane or an etcd member is still installed on {}", text::list(&alive))).hint(
                format!("`runbook status` says what to do; if all its data is lost, use restore-etcd-quorum with -e snapshot={snapshot}"),
            ));
        }

        // It may be newer than the backup.
        let data = others
            .iter()
            .find_map(|host| Some((host, host.facts.as_ref()?.leftovers.iter().find(|it| it.ends_with("/member"))?)));
        if let Some((host, path)) = data {
            return Err(Fault::new(format!("{} still has etcd's data in {path}", host.identity.host)).hint(
                "it may be newer than the backup; copy it to a safe place, and move it away if you do not need it",
            ));
        }

        let mut old = Self::default();
        let mut undeclared = Vec::new();
        let was_saved = |identity: &Identity| saved.iter().any(|it| it.host == identity.host);
        for host in others.iter().filter(|host| host.is_listed || was_saved(&host.identity)) {
            let Identity { host: name, names, addresses, .. } = &host.identity;
            old.stale.extend(names.iter().chain(addresses).cloned());
            if host.facts.is_none() {
                old.fenced.push(name.to_string());
                old.fenced_addresses.extend(addresses.iter().cloned());
                undeclared.extend(
                    (!declared.iter().any(|word| name.as_str() == word || addresses.contains(word)))
                        .then(|| name.to_string()),
                );
            }
        }
        let mut suggested = old.fenced.clone();
        for host in saved {
            old.stale.extend(host.names.iter().chain(&host.addresses).cloned());
            // The inventory may have another address for it by now, or may have lost it.
            let unknown: Vec<&String> =
                host.addresses.iter().filter(|it| !seen.iter().any(|seen| seen.identity.owns(it))).collect();

            if let Some(first) = unknown.first().filter(|_| !old.fenced.contains(&host.host.to_string())) {
                suggested.push((*first).clone());
                undeclared.extend(
                    (!unknown.iter().any(|it| declared.contains(it))).then(|| format!("{} at {first}", host.host)),
                );
            }
            old.unlisted_addresses.extend(unknown.iter().map(|it| (*it).clone()));
            old.fenced_addresses.extend(unknown.into_iter().cloned());
        }
        old.stale.retain(|word| !fresh.iter().any(|host| host.identity.owns(word)));
        let fault = |label: &String| {
            let word = HostName::new(label.rsplit(' ').next().unwrap_or_default());
            let question = format!("If {label} is off and will stay off, type {word}");
            Fault::new(format!(
                "the old control-plane node {label} is unreachable, and would run a second cluster if it came back"
            ))
            .hint(format!(
                "bringing it back may lose no data; otherwise make sure that it stays off, and add -e fenced={}",
                suggested.join(",")
            ))
            .waived_by(liveness::declaration(&word, question))
        };
        Fault::all(undeclared.iter().map(fault)).map(|()| old)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::{facts, names};

    fn host(name: &str, address: u8, facts: Option<HostFacts>) -> SeenHost {
        let (names, addresses) = ([name.to_owned()].into(), [format!("10.0.0.{address}")].into());
        let identity = Identity { host: name.into(), names, addresses, ..Identity::default() };
        SeenHost { identity, is_listed: name.starts_with("cp"), facts: facts.map(Arc::new) }
    }

    /// The backup knows cp1 and cp2.
    fn outcome(seen: &[SeenHost], new: &str, declared: &str) -> String {
        let saved = [1, 2].map(|n| host(&format!("cp{n}"), n, None).identity);
        let saved = saved.map(|it| SavedHost { host: it.host, names: it.names, addresses: it.addresses });
        let declared: Vec<String> = declared.split(',').map(str::to_owned).collect();
        match OldHosts::check(&saved, seen, &names(new), &declared, "B") {
            Ok(old) => format!(
                "off {}; stale {}",
                [old.fenced, old.unlisted_addresses].concat().join(","),
                Vec::from_iter(old.stale).join(",")
            ),
            Err(fault) => fault.hint.unwrap().rsplit(' ').next().unwrap().to_owned(),
        }
    }

    #[test]
    fn each_old_node_is_blank_or_declared_off() {
        let blank = || Some(HostFacts::default());
        let both_off = [host("cp1", 1, None), host("cp2", 2, None), host("n", 9, blank())];
        assert_eq!(outcome(&both_off, "n", "cp1"), "fenced=cp1,cp2");
        assert_eq!(outcome(&both_off, "n", "cp1,10.0.0.2"), "off cp1,cp2; stale 10.0.0.1,10.0.0.2,cp1,cp2");
        assert_eq!(
            outcome(&[host("cp1", 1, blank()), host("cp2", 2, blank())], "cp1", "cp1"),
            "off ; stale 10.0.0.2,cp2"
        );
        let renumbered = [host("cp1", 8, blank())];
        assert_eq!(outcome(&renumbered, "cp1", "cp1"), "fenced=10.0.0.1,10.0.0.2");
        assert_eq!(
            outcome(&renumbered, "cp1", "10.0.0.1,10.0.0.2"),
            "off 10.0.0.1,10.0.0.2; stale 10.0.0.1,10.0.0.2,cp2"
        );
        let added_since = [host("cp1", 1, blank()), host("cp2", 2, blank()), host("cp3", 3, None)];
        assert_eq!(outcome(&added_since, "cp1", ""), "fenced=cp3");
        let survivor = [host("cp1", 1, blank()), host("cp2", 2, Some(facts(2, "3.5.16-0")))];
        assert_eq!(outcome(&survivor, "cp1", "cp2"), "snapshot=B");
    }
}
