//! One step or check of a runbook file.

use std::sync::Arc;

use super::block::{BLOCK, Entry, Shared};
use super::reader::Reader;
use super::{Body, Call, RUN, Runbook, Step, WRITE_FILE, Work, content};
use crate::model::fault::{Fault, Result};
use crate::model::yaml::Node;

/// What a step may name.
pub(super) trait Resolver {
    fn actions(&self) -> &[&'static str];

    /// The runbook that a `use` refers to.
    fn used(&mut self, reference: &Node, faults: &mut Vec<Fault>) -> Option<Arc<Runbook>>;

    /// The text of a file that the runbook names.
    fn file(&mut self, path: &str) -> Result<String>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Step,
    Check,
    Invariant,
}

pub(super) fn read(
    entry: &Entry,
    index: usize,
    role: Role,
    resolver: &mut impl Resolver,
    faults: &mut Vec<Fault>,
) -> Option<Step> {
    let node = &entry.node;
    let mut reader = Reader::new(node, "a step", faults)?;
    let is_step = role == Role::Step;
    let id = reader.scalar("id");
    let is_word = |id: &str| !id.is_empty() && id.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if let Some(id) = id.filter(|id| !id.text().is_some_and(is_word)) {
        reader.fault(&id.place, "an id may contain only letters, digits, `_` and `-`", "put the long form in `name`");
    }
    let name = reader.scalar("name").cloned();
    let Shared { when, hosts, allow_empty, allow_unreachable } = entry.shared.overlaid(&mut reader);
    let for_each = reader.node("for_each").cloned();
    let needs = if is_step { reader.list("needs").or_else(|| entry.needs.clone()) } else { None };
    let serial = if is_step { reader.scalar("serial").cloned() } else { None };
    let suspends = if is_step { reader.list("suspends").unwrap_or_default() } else { Vec::new() };
    let after = if role == Role::Invariant { reader.scalar("after").cloned() } else { None };
    let body = read_body(&mut reader, is_step, resolver)?;
    let mut step = Step {
        id: String::new(),
        name,
        place: node.place.clone(),
        needs,
        hosts,
        allow_empty,
        allow_unreachable,
        serial,
        when,
        for_each,
        suspends,
        after,
        body,
    };
    step.id = match id.and_then(Node::text) {
        Some(id) => id.to_owned(),
        None if is_step => format!("step{}", index + 1),
        None => step.action().to_owned(),
    };
    Some(step)
}

fn read_body(reader: &mut Reader, is_step: bool, resolver: &mut impl Resolver) -> Option<Body> {
    let keys = reader.keys();
    let body = if is_step && keys.contains(&"use") {
        let reference = reader.scalar("use");
        let with = reader.node("with").cloned();
        reference
            .and_then(|reference| resolver.used(reference, reader.faults))
            .map(|runbook| Body::Use { runbook, with })
    } else if is_step && keys.contains(&"pause") {
        let message = reader.node("pause").map(|pause| pause.get("message").unwrap_or(pause).clone());
        if let Some(message) = message.as_ref().filter(|message| message.text().is_none()) {
            reader.fault(&message.place, "`pause` takes a message", "write `pause: What the operator should do`");
        }
        message.map(|message| Body::Pause { message })
    } else {
        read_work(reader, is_step, resolver).map(|work| Body::Work(Box::new(work)))
    };
    if !reader.reject_other_step_keys("key or action")
        && body.is_none()
        && !keys.iter().any(|key| matches!(*key, "use" | "pause"))
    {
        reader.fault(reader.place, "this does nothing", "give it `run`, `use` or an action such as `kube.get`");
    }
    body
}

fn read_work(reader: &mut Reader, is_step: bool, resolver: &mut impl Resolver) -> Option<Work> {
    let until = reader.scalar("until").cloned();
    let retries = reader.scalar("retries").cloned();
    let read_only = reader.flag("read_only").unwrap_or(!is_step);
    let irreversible = is_step && reader.flag("irreversible").unwrap_or(false);
    let on_failure = if is_step { reader.scalar("on_failure") } else { None };
    if let Some(node) = on_failure.filter(|node| !matches!(node.text(), Some("stop" | "rollback"))) {
        reader.fault(&node.place, "`on_failure` must be `rollback` or `stop`", "write one of the two");
    }
    let stops_on_failure = on_failure.and_then(Node::text) == Some("stop");
    let undo_node = if is_step { reader.node("undo") } else { None };
    let undo = undo_node.and_then(|node| {
        let mut reader = Reader::new(node, "`undo`, as in `undo: {run: ...}`,", reader.faults)?;
        let call = read_call(&mut reader, &[RUN]);
        if !reader.reject_other_step_keys("key") && call.is_none() {
            reader.fault(&node.place, "`undo` has no command", "write `undo: {run: ...}`");
        }
        call
    });
    // Asked for only so that a slip of one of them gets its suggestion.
    reader.entry(BLOCK);
    if is_step {
        reader.entry("use");
        reader.entry("pause");
    }
    let mut call = read_call(reader, resolver.actions())?;
    if call.action == WRITE_FILE {
        call.file = content::read(reader, &call.args, |path| resolver.file(path));
    }
    let marks = [undo_node.is_some(), read_only, irreversible].iter().filter(|mark| **mark).count();
    if call.action == RUN && marks != 1 {
        let hint = "give it exactly one of `undo: {run: ...}`, `read_only: true` and `irreversible: true`";
        let problem = if marks == 0 { "does not say how it is undone" } else { "has more than one way to be undone" };
        reader.fault(&call.place, format!("this command {problem}"), hint);
    } else if call.action != RUN && is_step && (undo_node.is_some() || read_only) {
        reader.fault(
            &call.place,
            format!("`{}` has its own plan and undo", call.action),
            "remove `undo` and `read_only`",
        );
    }
    Some(Work { call, undo, read_only, irreversible, stops_on_failure, until, retries })
}

fn read_call(reader: &mut Reader, actions: &[&str]) -> Option<Call> {
    let sudo = reader.flag("become");
    let become_user = reader.scalar("become_user").cloned();
    let timeout = reader.scalar("timeout").cloned();
    let env = reader.node("env").cloned();
    let stdin = reader.scalar("stdin").cloned();
    let secret = reader.flag("secret").unwrap_or(false);
    let found: Vec<_> = actions.iter().filter_map(|action| reader.entry(action)).collect();
    let ((key, args), others) = found.split_first()?;
    let action = key.text()?.to_owned();
    for (other, _) in others {
        reader.fault(
            &other.place,
            format!("this step already has the action `{action}`"),
            "give each action a step of its own",
        );
    }
    if action == RUN && (args.text().is_none() || args.is_null()) {
        reader.fault(&args.place, "`run` takes one shell command", "quote it, or write it as a `|` block");
    }
    for extra in [&env, &stdin].into_iter().flatten().filter(|_| action != RUN) {
        reader.fault(&extra.place, "`env` and `stdin` work only with `run`", "remove it");
    }
    if let Some(user) = &become_user {
        if sudo == Some(false) {
            reader.fault(&user.place, "`become_user` contradicts `become: false`", "remove one of the two");
        } else if action != RUN && action != WRITE_FILE {
            reader.fault(&user.place, "`become_user` works only with `run` and `file.write`", "remove it");
        }
    }
    Some(Call {
        action,
        place: key.place.clone(),
        args: (*args).clone(),
        file: None,
        sudo: sudo.or(become_user.is_some().then_some(true)),
        become_user,
        env,
        stdin,
        timeout,
        secret,
    })
}
