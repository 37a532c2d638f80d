//! The names that a step's templates leave to its host's variables.

use std::collections::BTreeSet;

use super::fields;
use crate::inventory::hostvars::MAGIC_NAMES;
use crate::model::fault::Fault;
use crate::model::text;
use crate::spec::params::BUILT_IN_NAMES;
use crate::spec::{Runbook, Step};

/// Ansible's most used facts. `default` would hide that they are never there.
const FACTS: &str = "all_ipv4_addresses architecture date_time default_ipv4 default_ipv6 distribution \
    distribution_major_version distribution_release distribution_version env facts fqdn hostname interfaces kernel \
    memtotal_mb mounts nodename os_family pkg_mgr processor_vcpus selinux service_mgr system virtualization_type";

fn own_names(runbook: &Runbook) -> impl Iterator<Item = &str> {
    runbook.params.keys().map(String::as_str).chain(runbook.vars.names()).chain(BUILT_IN_NAMES)
}

/// Whether the name can only be that of a host's variable. `tried` is the step in whose `until` it stands.
pub fn is_left_to_host(runbook: &Runbook, tried: Option<&Step>, name: &str) -> bool {
    let is_of_result = |step| name == "result" || fields::outputs(step).contains_key(name);
    !own_names(runbook).any(|own| own == name) && !tried.is_some_and(is_of_result)
}

/// What to use instead of a name that Ansible sets itself.
fn instead(name: &str) -> Option<&'static str> {
    match name {
        "omit" => Some("there is no `omit`; give the argument's default value"),
        "vars" => Some("write `hostvars[inventory_hostname]`"),
        "play_hosts" | "ansible_play_hosts" | "ansible_play_hosts_all" | "ansible_play_batch" => {
            Some("there are no plays; name the hosts with `groups`")
        }
        _ if FACTS.split(' ').any(|fact| name.strip_prefix("ansible_") == Some(fact)) => {
            Some("no facts are gathered; query the host in a read-only step, and use `steps.ID.stdout`")
        }
        _ => None,
    }
}

/// For a name in a place that has no host. `variables` are the inventory's, if there is one.
pub fn without_host(runbook: &Runbook, variables: Option<&BTreeSet<&str>>, name: &str) -> Fault {
    if MAGIC_NAMES.contains(&name) || variables.is_some_and(|variables| variables.contains(name)) {
        return Fault::new(format!("`{name}` has no value here")).hint(format!(
            "a host's variable exists only in the tasks of a step with `hosts`; write `hostvars[HOST].{name}`"
        ));
    }
    let fault = Fault::unknown("name", name, own_names(runbook));
    Fault { hint: instead(name).map(str::to_owned).or(fault.hint), ..fault }
}

/// For a name in a host's task. `is_optional` says that the step asks whether it is defined.
pub fn fault(runbook: &Runbook, variables: Option<&BTreeSet<&str>>, name: &str, is_optional: bool) -> Option<Fault> {
    if MAGIC_NAMES.contains(&name) || variables.is_some_and(|variables| variables.contains(name)) {
        return None;
    }
    let own: Vec<String> = own_names(runbook).map(str::to_owned).collect();
    let hint = match (instead(name), text::nearest(name, &own), variables) {
        (Some(instead), ..) => instead.to_owned(),
        _ if runbook.graph.position(name).is_some() && variables.is_some() && !is_optional => {
            format!("for the result of that step, write `steps.{name}`")
        }
        (_, Some(near), _) if is_optional => {
            format!("did you mean `{near}`? For a host's variable, write `hostvars[inventory_hostname].{name}`")
        }
        (_, Some(near), _) => format!("did you mean `{near}`?"),
        (_, None, Some(variables)) if !is_optional => {
            let variables: Vec<String> = variables.iter().map(|it| (*it).to_owned()).collect();
            let nearest = text::nearest(name, &variables).map(|near| format!("did you mean `{near}`?"));
            nearest
                .unwrap_or("no host has such a variable; set it, declare a parameter, or add `| default(...)`".into())
        }
        (_, None, _) => return None,
    };
    Some(Fault::new(format!("unknown name `{name}`")).hint(hint))
}
