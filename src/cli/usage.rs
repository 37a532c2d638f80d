//! Explains the usage errors that come from Ansible's and kubectl's habits. clap explains all others.

use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::inventory::ansible_cfg;
use crate::model::fault::Fault;
use crate::model::shell::quote;

/// Flags with spaces between them, and what to do instead of each.
const ANSIBLE_FLAGS: [(&str, &str); 12] = [
    (
        "--limit -l",
        "a runbook's parameters choose its hosts; `runbook show RUNBOOK` lists them, and -e NAME=HOST sets one",
    ),
    ("--diff -D", "leave it out: `plan` and `apply` show diffs, and all of them with -v"),
    ("--tags -t --skip-tags --list-tags", "there are no tags; declare a `bool` parameter, and test it in `when`"),
    ("--start-at-task", "`runbook resume` continues where a run stopped, and its --skip STEP skips a step"),
    ("--step", "`apply` asks once, after its plan; a `pause` step asks again"),
    ("--syntax-check", "run `runbook validate RUNBOOK`"),
    (
        "--list-hosts",
        "`runbook plan` shows each step's hosts, and `runbook inventory --hosts PATTERN` those of a pattern",
    ),
    ("--list-tasks", "run `runbook show RUNBOOK`"),
    ("--become-user", "put `become_user` on the steps that need it"),
    ("--become-method", "leave it out: -b always uses sudo"),
    ("--connection -c", "hosts are reached over SSH; a step with `hosts: localhost` runs on this machine"),
    ("--force-handlers --flush-cache", "leave it out: there are no handlers, and no facts are cached"),
];

/// The commands for which a kubeconfig can stand in for an inventory.
const WORK_WITH_A_KUBECONFIG: [&str; 3] = ["apply", "plan", "diagnose"];

pub fn explain(error: &clap::Error, command: clap::Command) -> Option<Fault> {
    match (error.kind(), error.get(ContextKind::InvalidArg)?) {
        (ErrorKind::UnknownArgument, ContextValue::String(flag)) => ansible_flag(flag),
        (ErrorKind::MissingRequiredArgument, ContextValue::Strings(missing))
            if missing.iter().all(|flag| flag.starts_with("--inventory")) =>
        {
            let matches = command.ignore_errors(true).try_get_matches().ok()?;
            unnamed_cluster(WORK_WITH_A_KUBECONFIG.contains(&matches.subcommand_name()?))
        }
        _ => None,
    }
}

fn ansible_flag(flag: &str) -> Option<Fault> {
    let (_, hint) = ANSIBLE_FLAGS.iter().find(|(flags, _)| flags.split(' ').any(|known| known == flag))?;
    Some(Fault::new(format!("`{flag}` is an Ansible flag that runbook does not have")).hint(*hint))
}

/// A setting left over from other work could aim a command at the wrong cluster, so it is only offered.
fn unnamed_cluster(takes_kubeconfig: bool) -> Option<Fault> {
    let flag = |name: &str, path: &Path| format!("{name} {}", quote(&path.to_string_lossy()));
    let mut settings = Vec::new();
    let mut offers = Vec::new();
    if let Some((setting, paths)) = ansible_cfg::default_inventory() {
        settings.push(setting);
        offers.push(paths.iter().map(|path| flag("-i", path)).collect::<Vec<_>>().join(" "));
    }
    let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let kubeconfigs: Vec<_> = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
    if !kubeconfigs.is_empty() {
        settings.push("$KUBECONFIG".to_owned());
        if takes_kubeconfig {
            offers.extend(kubeconfigs.iter().map(|path| flag("--kubeconfig", path)));
        }
    }
    let verb = match settings.len() {
        0 => return None,
        1 => "is",
        _ => "are",
    };
    let message = format!("name the cluster on the command line; {} {verb} not used", settings.join(" and "));
    Some(Fault::new(message).hint(match &offers[..] {
        [] => "add -i INVENTORY; a kubeconfig is not enough for this command".to_owned(),
        offers => format!("if that is the cluster you mean, add {}", offers.join(" or ")),
    }))
}
