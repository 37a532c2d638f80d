//! What to tell someone who writes Ansible's words in a runbook. None of them is accepted as an alias.

use crate::model::fault::Fault;
use crate::model::yaml::{Content, Node};

/// Names with spaces between them, and what to do instead of each.
type Hints = &'static [(&'static str, &'static str)];

const KEYWORDS: Hints = &[
    ("register", "give the step an `id`; later steps read its result as `steps.ID`, as in `steps.ID.stdout`"),
    ("loop", FOR_EACH),
    (
        "loop_control",
        "there is no equivalent: the variable is always `item`; to nest loops, `use` a runbook with `for_each`",
    ),
    ("no_log", "write `secret: true`"),
    ("environment", "write `env: {NAME: value}` on each `run` step"),
    ("args", "start the command with `cd` for `chdir`, and give its input with `stdin`"),
    (
        "notify listen handlers force_handlers",
        "there are no handlers; add the step after this one, with `when: steps.ID.changed`",
    ),
    ("run_once", "name one host, as in `hosts: kube_control_plane[0]`"),
    ("delegate_to delegate_facts", "name that host in `hosts`; to go through other hosts from there, add `for_each`"),
    ("local_action connection", "write `hosts: localhost` on a step to run it on this machine"),
    ("ignore_errors", "there is no equivalent; end the command with `|| true` if it may fail"),
    ("ignore_unreachable", "write `allow_unreachable: true`"),
    ("changed_when", "a command counts as a change unless it has `read_only: true`"),
    ("failed_when", "let the command's exit code decide, or check `steps.ID` in a later `assert` step"),
    ("check_mode", "a plan runs only the commands that have `read_only: true`"),
    ("diff", "a plan always shows diffs, except those of secrets"),
    (
        "delay",
        "there is no equivalent: `until` and `retries` repeat once a second, so raise `retries` or set `timeout`",
    ),
    (
        "async poll",
        "there is no equivalent: a command that makes changes keeps running if its connection drops; `needs: []` runs \
         steps in parallel",
    ),
    ("tags", "there are no tags; declare a `bool` parameter, and test it in `when`"),
    ("throttle", "write `serial`"),
    ("any_errors_fatal max_fail_percentage", "there is no equivalent: a failure on any host ends the run"),
    ("rescue always", "give each step an `undo`, which runs after a failure"),
    ("remote_user", "set `ansible_user` in the inventory, or give -u"),
    ("become_method become_flags", "there is no equivalent: `become` always uses sudo"),
    ("vars_prompt", "declare `params`; runbook prompts for any that has no value"),
    ("vars_files include_vars", "declare `params`, and give them with -e @FILE"),
    ("gather_facts setup", "no facts are gathered; read `cluster`, or the output of a `read_only` command"),
    (
        "roles include_role import_role include include_tasks import_tasks import_playbook",
        "put those steps in a runbook of their own, and write `use: FILE`",
    ),
];

const MODULES: Hints = &[
    ("shell command raw", "write `run: COMMAND`, with one of `undo`, `read_only: true` and `irreversible: true`"),
    ("script", "copy it with `file.write` and `src`, and start it with `run`"),
    ("copy", "write `file.write: {path: PATH, src: FILE}`, or give it `content`"),
    ("template", "write `file.write: {path: PATH, template: FILE}`"),
    ("file", "`file.set_aside` removes a path, and `file.write` sets a file's mode and owner; use `run` for the rest"),
    ("lineinfile blockinfile replace", "write the whole file with `file.write`, or edit it with `run` and an `undo`"),
    ("service systemd systemd_service", "write `systemd.unit: {name: NAME, state: started}`"),
    ("reboot", "write `host.reboot: {}`"),
    ("wait_for wait_for_connection", "write `wait.port: {port: PORT}`, or give a `read_only` command `until`"),
    ("debug", "there is no equivalent; `runbook audit show` prints each step's output, and `pause` shows a message"),
    ("fail", "write `assert: {that: CONDITION}`"),
    ("assert", "write `assert`, without a prefix"),
    ("pause", "write `pause: MESSAGE`, without a prefix"),
    ("set_fact vars", "name the value under `vars` at the top of the runbook"),
    ("stat slurp fetch find", "read it with a `run` step that has `read_only: true`, and use `steps.ID.stdout`"),
    ("k8s", "write `kube.apply`, `kube.patch` or `kube.delete`"),
    ("k8s_info", "write `kube.get` or `kube.wait`"),
    ("k8s_drain", "write `kube.drain`, `kube.cordon` or `kube.uncordon`"),
    ("meta", "there is no equivalent; skip steps with `when`, or end early with `done_when`"),
    (
        "apt apt_repository dnf yum package pip user group cron mount sysctl modprobe git get_url uri unarchive",
        NO_SUCH_MODULE,
    ),
];

/// What a play has, and a runbook has elsewhere.
const TOP_LEVEL: Hints = &[
    ("tasks pre_tasks post_tasks", "list them under `steps`"),
    ("hosts", "put `hosts` on each step, or on a `block` of them"),
    ("become become_user", "put it on each step that needs it; -b runs all commands with sudo"),
    ("serial", "put `serial` on a step; to take each host through several steps, `use` them with `serial`"),
    ("strategy order", "there is no equivalent: each step finishes on all its hosts before the next one starts"),
];

const ARGUMENTS: [(&str, Hints); 4] = [
    (
        "file.write",
        &[
            ("dest", "write `path`"),
            ("group", "write `owner: USER:GROUP`"),
            ("backup", "leave it out: the old file is always kept on the host"),
            ("remote_src", "there is no equivalent; copy a file on the host with `run`"),
            (
                "validate",
                "there is no equivalent; check the file in the next step, whose failure puts the old one back",
            ),
        ],
    ),
    ("file.set_aside", &[("dest", "write `path`")]),
    ("wait.port", &[("host", "write `address`"), ("state", "write `closed: true` to wait until it is closed")]),
    ("assert", &[("msg fail_msg", "write `message`")]),
];

const FOR_EACH: &str = "write `for_each: LIST`, which binds `item`";
const NO_SUCH_MODULE: &str =
    "Ansible's modules do not run here; use `run` with an `undo`, or an action that `runbook actions` lists";

fn find(hints: Hints, name: &str) -> Option<&'static str> {
    hints.iter().find(|(names, _)| names.split(' ').any(|known| known == name)).map(|(_, hint)| *hint)
}

/// For an unknown key of a step, of a block or of an undo.
pub(super) fn step_hint(key: &str) -> Option<&'static str> {
    match key.split('.').collect::<Vec<_>>()[..] {
        [name] if name.starts_with("with_") => Some(FOR_EACH),
        [name] if name == "assert" || name == "pause" => None,
        [name] => find(KEYWORDS, name).or(find(MODULES, name)),
        // A module's full name starts with its namespace and its collection.
        [_, _, name] => find(MODULES, name).or(find(KEYWORDS, name)).or(Some(NO_SUCH_MODULE)),
        _ => None,
    }
}

pub(super) fn top_level_hint(key: &str) -> Option<&'static str> {
    find(TOP_LEVEL, key).or(find(KEYWORDS, key))
}

pub fn argument_hint(action: &str, argument: &str) -> Option<&'static str> {
    find(ARGUMENTS.iter().find(|(known, _)| *known == action)?.1, argument)
}

/// The fault of a file that is a list of plays or of tasks.
pub(super) fn playbook_fault(root: &Node) -> Option<Fault> {
    let Content::List(items) = &root.content else { return None };
    let keys = items.iter().filter_map(Node::entries).flatten().filter_map(|(key, _)| key.text());
    let keys: Vec<&str> = keys.collect();
    let is_of_a_play = |key: &&str| key.ends_with("tasks") && !key.contains("include") && !key.contains("import");
    let what = if keys.iter().any(|key| is_of_a_play(key) || *key == "roles" || key.ends_with("import_playbook")) {
        "an Ansible playbook"
    } else if keys.iter().any(|key| step_hint(key).is_some()) {
        "a list of Ansible tasks"
    } else {
        return None;
    };
    let hint = "run it with `ansible-playbook`; to convert it, start the file with `version: 1` and `name:`, list the \
                tasks under `steps:` with their `hosts`, and follow the hints of `runbook validate`";
    Some(Fault::new(format!("this is {what}, not a runbook")).hint(hint).at(&root.place))
}
