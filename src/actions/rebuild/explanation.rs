//! What the plan of a rebuild says.

use crate::cluster::store::backup::Backup;
use crate::decide::etcd::restore_plan::choice::Choice;
use crate::decide::rebuild::old_hosts::SeenHost;
use crate::decide::rebuild::template::Template;
use crate::formats::address::Address;
use crate::model::name::HostName;
use crate::model::text;

/// The plan's lines, and what is left for the operator to do.
pub fn explain(
    backup: &Backup,
    template: &Template,
    seen: &[SeenHost],
    choice: &Choice,
    has_outside_endpoint: bool,
    (moved_from, servers): (Option<Address>, &[(HostName, Address)]),
) -> (Vec<String>, Vec<String>) {
    let Choice { members, endpoint, bump, revision, fenced, workers, .. } = choice;
    let mut lines = vec![
        format!("restore {} on {}: {} keys, checksum OK", backup.describe(), text::list(members), backup.snapshot.keys),
        "will be lost: every write since then; pods that were created since are stopped".to_owned(),
    ];
    let mut follow_ups = Vec::new();
    if *bump == 0 {
        lines.push(
            "this etcd version cannot bump the revision or mark it compacted, so watchers keep stale caches".to_owned(),
        );
        follow_ups.push("Restart every pod that watches the API, such as the CNI, DNS and operators".to_owned());
    } else {
        lines.push(format!("the revision jumps to {revision} and is marked compacted"));
    }
    if has_outside_endpoint {
        let addresses: Vec<String> = servers.iter().map(|(_, address)| address.to_string()).collect();
        lines.push(format!(
            "point the load balancer or DNS behind {endpoint} at {} now, because the run waits for it",
            text::list(&addresses)
        ));
    }
    if let Some(old) = moved_from {
        lines.push(format!("the endpoint moves from {old} to {endpoint}"));
        follow_ups
            .push(format!("Point kubeconfigs, DNS names and CNI settings outside the nodes at https://{endpoint}"));
    }
    let extras = template.extras();
    if !extras.is_empty() {
        lines.push(format!("not installed, because they may be one host's own: {}", text::list(&extras)));
        follow_ups.push(format!(
            "Set these up on the new nodes if you need them; the backup's node-files.tar has them: {}",
            text::list(&extras)
        ));
    }
    follow_ups.extend((!fenced.is_empty()).then(|| {
        format!(
            "Keep {} off. An old node still has the cluster's keys and its old data, until it is wiped",
            text::list(fenced)
        )
    }));
    let is_missed = |host: &&SeenHost| {
        let name = &host.identity.host;
        !workers.contains(name)
            && !fenced.contains(&name.to_string())
            && host.facts.as_ref().is_none_or(|facts| facts.has_joined())
    };
    follow_ups.extend(seen.iter().filter(is_missed).map(|host| {
        format!("{} is unreachable, or its kubelet is not running. Once that is fixed, `runbook diagnose` says how to reconnect it", host.identity.host)
    }));
    follow_ups.extend(template.facts.layout.is_kubespray().then(|| {
        "Run Kubespray's cluster.yml when you have time. It gives the new nodes the container runtime's registry mirrors \
         and the DNS settings, and updates any CNI configuration that lists the etcd members".to_owned()
    }));
    follow_ups.push("Make a new backup with etcd-backup, with your usual `dir` and `encrypt_to`".to_owned());
    (lines, follow_ups)
}
