//! Turns a step's templates into hosts, items and requests. Plans and runs share this, so they cannot disagree.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::frame::{Frame, Slot};
use super::params::{self, Params};
use super::{localhost, step_host};
use crate::actions::host::command::BINARY_MARK;
use crate::model::Value;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::request::{Masked, Request, TaskId};
use crate::model::secrets::{self, MASK, MASKED_EVERYWHERE};
use crate::model::template::{self, Context};
use crate::model::traced::Traced;
use crate::model::work::Output;
use crate::model::yaml::Node;
use crate::spec::{Call, ContentFile, RUN, Runbook, Step, Work};
use crate::transport::ssh::shell::{OUTPUT_LIMIT, cut_mark};

/// The argument of `assert` that is a bare expression.
pub const ASSERTION: (&str, &str) = ("assert", "that");

/// Linux passes a program no argument or variable of more than 128 KiB.
const LONGEST_COMMAND: usize = 128_000;

fn render(node: &Node, scope: &Context) -> Result<Traced> {
    template::render(&node.value(), scope).map_err(|fault| fault.at(&node.place))
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Text for people, with its secrets masked.
pub fn text(node: &Node, scope: &Context) -> Result<String> {
    render(node, scope).map(|text| as_text(text.shown()))
}

pub fn condition(node: &Node, scope: &Context) -> Result<bool> {
    template::condition(node.text().unwrap_or_default(), scope).map_err(|fault| fault.at(&node.place))
}

pub fn whole_number(node: &Node, scope: &Context, least: usize) -> Result<usize> {
    let rendered = render(node, scope)?;
    let word = as_text(rendered.shown());
    let number = as_text(&rendered.value).parse().ok().filter(|it| *it >= least);
    number.ok_or_else(|| {
        Fault::new(format!("`{word}` is not a whole number of at least {least}")).hint("give a count").at(&node.place)
    })
}

/// How many of a step's hosts `serial` takes at a time. As in Ansible, a percentage is rounded down, but not to 0.
pub fn batch_size(node: &Node, scope: &Context, hosts: usize) -> Result<usize> {
    let rendered = render(node, scope)?;
    let word = as_text(&rendered.value);
    let Some(number) = word.strip_suffix('%') else { return whole_number(node, scope, 1) };
    match number.trim().parse::<usize>() {
        Ok(percent @ 1..=100) => Ok((hosts * percent / 100).max(1)),
        _ => Err(Fault::new(format!("`{}` is not a whole percentage from 1% to 100%", as_text(rendered.shown())))
            .hint("write a count, or a percentage such as 50%")
            .at(&node.place)),
    }
}

/// The name that `become_user` gives. It shows in the host's process list, so it cannot be a secret.
pub fn user_name(node: &Node, scope: &Context) -> Result<String> {
    let rendered = render(node, scope)?;
    let name = as_text(&rendered.value);
    if rendered.is_secret() {
        return Err(Fault::new("`become_user` cannot be a secret, since process lists show it")
            .hint("move the name out of the vault, or give its parameter `secret: false`")
            .at(&node.place));
    }
    let has_odd_character = name.contains(|it: char| !it.is_alphanumeric() && !"._-@$\\".contains(it));
    // An empty name is all digits too.
    if has_odd_character || name.starts_with('-') || name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Fault::new(format!("`{name}` is not a user name"))
            .hint("give `become_user` a name such as `postgres`, not an id")
            .at(&node.place));
    }
    Ok(name)
}

/// Each host's slots in turn; a step without hosts has one such list.
pub fn slots(step: &str, hosts: Option<&[String]>, items: Option<&[Traced]>) -> Vec<Vec<Slot>> {
    let of_host = |host: Option<&String>| {
        let slot = |index, item| Slot { id: TaskId { step: step.to_owned(), host: host.cloned(), item: index }, item };
        match items {
            Some(items) => {
                items.iter().enumerate().map(|(index, item)| slot(Some(index), Some(item.clone()))).collect()
            }
            None => vec![slot(None, None)],
        }
    };
    hosts.map_or_else(|| vec![of_host(None)], |hosts| hosts.iter().map(Some).map(of_host).collect())
}

/// Where and how often a step runs.
#[derive(Default)]
pub struct Targets {
    pub hosts: Option<Vec<String>>,
    pub items: Option<Vec<Traced>>,
    pub serial: Option<usize>,
}

impl Targets {
    pub fn slots(&self, step: &str) -> Vec<Vec<Slot>> {
        slots(step, self.hosts.as_deref(), self.items.as_deref())
    }
}

impl Frame {
    /// The step's name for people. One that cannot be rendered yet is shown as written.
    pub fn title(&self, step: &Step) -> String {
        let Some(name) = &step.name else {
            // A check without a name or an id is known by its command.
            let command = step.work().and_then(|work| work.call.args.text()).filter(|_| step.id == RUN);
            return command.and_then(|command| command.lines().next()).unwrap_or(&step.id).to_owned();
        };
        text(name, &self.scope(&Slot::default())).unwrap_or(name.text().unwrap_or_default().to_owned())
    }

    pub fn targets(&self, step: &Step) -> Result<Targets> {
        let scope = self.scope(&Slot::default());
        let hosts = step
            .hosts
            .as_ref()
            .map(|node| self.hosts(node, &scope, step.allow_empty).map_err(|fault| fault.at(&node.place)))
            .transpose()?;
        let count = hosts.as_ref().map_or(1, Vec::len);
        Ok(Targets {
            hosts,
            items: step
                .for_each
                .as_ref()
                .map(|node| items(node, &scope).map_err(|fault| fault.at(&node.place)))
                .transpose()?,
            serial: step.serial.as_ref().map(|node| batch_size(node, &scope, count)).transpose()?,
        })
    }

    pub fn hosts(&self, node: &Node, scope: &Context, allow_empty: bool) -> Result<Vec<String>> {
        fn terms(value: Value) -> Vec<String> {
            if let Value::Array(items) = value {
                items.into_iter().flat_map(terms).collect()
            } else {
                vec![as_text(&value)]
            }
        }
        let value = render(node, scope)?.value;
        let is_list = value.is_array();
        let terms = terms(value);
        // A list that has rendered down to its exclusions means no host, not all the others.
        let emptied = is_list && terms.iter().all(|term| term.is_empty() || term.starts_with(['!', '&']));
        let pattern = if emptied { String::new() } else { terms.join(",") };
        Fault::all(self.inventory.unknown_in_step(&pattern, allow_empty))?;
        match self.inventory.select(&pattern)? {
            none if none.is_empty() && !allow_empty => {
                Err(Fault::new(format!("`hosts: {}` matches no host", terms.join(",")))
                    .hint("fix the pattern, or set `allow_empty: true`"))
            }
            hosts => Ok(hosts),
        }
    }

    pub fn applies(&self, step: &Step, slot: &Slot) -> Result<bool> {
        for when in &step.when {
            if !condition(when, &self.scope(slot))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn request(&self, call: &Call, slot: &Slot) -> Result<Request> {
        self.request_after(None, call, slot)
    }

    /// The undo of a command runs in that command's environment, as `rm -r $DIR/x` would expect.
    pub fn requests(&self, work: &Work, slot: &Slot) -> Result<(Request, Option<Request>)> {
        let undo = work.undo.as_ref().map(|undo| self.request_after(Some(&work.call), undo, slot));
        Ok((self.request(&work.call, slot)?, undo.transpose()?))
    }

    /// An undo has its step's user, unless it names another or has `become: false`.
    pub fn become_user(&self, inherited: Option<&Call>, call: &Call, slot: &Slot) -> Result<Option<String>> {
        let inherited = inherited.and_then(|step| step.become_user.as_ref()).filter(|_| call.sudo != Some(false));
        call.become_user.as_ref().or(inherited).map(|node| user_name(node, &self.scope(slot))).transpose()
    }

    fn request_after(&self, inherited: Option<&Call>, call: &Call, slot: &Slot) -> Result<Request> {
        if let Some(host) = slot.id.host.as_ref().filter(|host| self.inventory.is_local(host))
            && step_host::omitted(call).is_some()
        {
            localhost::require_allowed(&self.inventory, &call.action, host).map_err(|fault| fault.at(&call.place))?;
        }
        let scope = self.scope(slot);
        let args = arguments_of(call, slot, &scope)?;
        secrets::kubernetes::remember(&args.value);
        let variables =
            inherited.into_iter().chain([call]).flat_map(|it| it.env.iter().flat_map(Node::entries).flatten());
        let env = variables.map(|(name, node)| Ok((name.text().unwrap_or_default(), render(node, &scope)?)));
        let env: BTreeMap<&str, Traced> = env.collect::<Result<_>>()?;
        let stdin = call.stdin.as_ref().map(|node| render(node, &scope)).transpose()?;
        let timeout = call
            .timeout
            .as_ref()
            .map(|node| HumanDuration::from_value(&render(node, &scope)?.value).map_err(|fault| fault.at(&node.place)));
        let env_as = |form: fn(&Traced) -> &Value| {
            env.iter().map(|(name, it)| ((*name).to_owned(), as_text(form(it)))).collect()
        };
        let parts = || env.values().chain(&stdin).chain([&args]);
        let masked = parts().any(Traced::is_secret).then(|| Masked {
            args: args.shown().clone(),
            env: env_as(Traced::shown),
            stdin: stdin.as_ref().map(|stdin| as_text(stdin.shown())),
            secrets: parts().flat_map(|part| part.secrets.clone()).collect(),
        });
        let request = Request {
            action: call.action.clone(),
            sudo: call.sudo.or(inherited.and_then(|inherited| inherited.sudo)),
            become_user: self.become_user(inherited, call, slot)?,
            env: env_as(|it| &it.value),
            stdin: stdin.as_ref().map(|stdin| as_text(&stdin.value)),
            timeout: timeout.transpose()?,
            secret: call.secret,
            masked: masked.map(Box::new),
            is_incomplete: false,
            args: args.value,
        };
        self.check_rendered(inherited, call, &request).map_err(|fault| fault.at(&call.place)).map(|()| request)
    }

    /// What can be seen only in the rendered request, since values pass through lists and other runbooks.
    fn check_rendered(&self, inherited: Option<&Call>, call: &Call, request: &Request) -> Result<()> {
        let whole = request.unmasked();
        let nodes =
            || inherited.into_iter().chain([call]).flat_map(|it| it.env.iter().chain(&it.stdin).chain([&it.args]));
        let file = call.file.as_ref().map(|file| &file.text);
        let written = || nodes().flat_map(Node::scalars).chain(file).chain(self.runbook.vars.templates());
        let is_written = |text: &str| written().filter_map(Node::text).any(|it| it.contains(text));
        let came_in = |text: &str| whole.contains(text) && !is_written(text);
        if [&cut_mark(OUTPUT_LIMIT), BINARY_MARK, "\u{fffd}"].into_iter().any(came_in) {
            return Err(Fault::new("this uses output that was cut at 1 MiB, or that is not UTF-8 text")
                .hint("write it to a file on the host instead, or encode it with base64"));
        }
        if came_in(MASK) {
            return Err(Fault::new(format!("this uses a value that has {MASK} in place of a secret"))
                .hint("give the real value; if it is an earlier step's output, do this step by hand and skip it"));
        }
        let Some(command) = request.args.as_str() else { return Ok(()) };
        if request.env.values().map(String::len).chain([command.len()]).any(|length| length > LONGEST_COMMAND) {
            return Err(Fault::new(format!(
                "the command or one of its variables is longer than {LONGEST_COMMAND} bytes"
            ))
            .hint("pass long text through `stdin`"));
        }
        // It may have come by way of a host, where it cannot be followed.
        let frames = std::iter::successors(Some(self), |frame| frame.parent.as_deref());
        let is_in_command =
            |text: &String| text.len() >= MASKED_EVERYWHERE && command.contains(text) && !is_written(text);
        let declared = |frame: &'_ Frame| {
            frame
                .params
                .keys()
                .find(|name| {
                    frame.runbook.params[*name].secret && frame.params[*name].secrets.iter().any(is_in_command)
                })
                .cloned()
        };
        match frames.into_iter().find_map(declared) {
            Some(name) => Err(template::secret_in_command(&format!("the value of `{name}`"))),
            None => Ok(()),
        }
    }

    /// The parameters that a `use` step hands to its runbook.
    pub fn arguments(&self, used: &Runbook, with: Option<&Node>, slot: &Slot) -> Result<Params> {
        let given = with.map(|with| render(with, &self.scope(slot))).transpose()?.unwrap_or_default();
        params::bind(used, &given.entries().into_iter().collect(), &self.inventory, params::Origin::Runbook)
    }

    /// For plans: the frame of a used runbook, with those of its parameters that are known before any change.
    pub fn partial_child(self: &Rc<Self>, used: &Arc<Runbook>, with: Option<&Node>, slot: &Slot) -> Result<Rc<Self>> {
        let mut given = Params::new();
        let mut awaited = HashMap::new();
        for (key, node) in with.and_then(Node::entries).unwrap_or_default() {
            let name = key.text().unwrap_or_default().to_owned();
            match self.if_known(|| render(node, &self.scope(slot))) {
                Ok(value) => {
                    given.insert(name, value?);
                }
                Err(step) => {
                    awaited.insert(name, step);
                }
            }
        }
        let is_awaited = |name: &str| awaited.contains_key(name);
        let params = params::bind_except(used, &given, &self.inventory, params::Origin::Runbook, &is_awaited)?;
        Ok(self.child_awaiting(slot, used.clone(), params, awaited))
    }

    pub fn outputs(&self) -> Result<Output> {
        let Some(node) = &self.runbook.outputs else { return Ok(Output::default()) };
        let outputs = render(node, &self.scope(&Slot::default()))?;
        let fields = outputs.entries().into_iter().chain([("outputs".to_owned(), outputs)]);
        Ok(fields.fold(Output::default(), |output, (name, value)| output.with_traced(&name, value)))
    }
}

fn arguments_of(call: &Call, slot: &Slot, scope: &Context) -> Result<Traced> {
    if let Some(command) = call.args.text().filter(|_| call.action == RUN) {
        let rendered = template::render_command(command, scope).map_err(|fault| fault.at(&call.args.place))?;
        return Ok(Value::from(rendered).into());
    }
    let argument = |(key, node): (&Node, &Node)| {
        let name = key.text().unwrap_or_default();
        let is_expression =
            (call.action.as_str(), name) == ASSERTION && !node.text().is_some_and(template::is_template);
        Ok((
            name.to_owned(),
            if is_expression { Value::from(condition(node, scope)?).into() } else { render(node, scope)? },
        ))
    };
    let arguments = step_host::completed(call, slot.id.host.is_some());
    let content = call.file.iter().map(|file| Ok(("content".to_owned(), content_of(file, scope)?)));
    arguments.entries().unwrap_or_default().into_iter().map(argument).chain(content).collect()
}

fn content_of(file: &ContentFile, scope: &Context) -> Result<Traced> {
    let text = file.text.text().unwrap_or_default();
    if !file.is_template {
        return Ok(Value::from(text).into());
    }
    template::file::render(&file.path, text, scope).map_err(|fault| fault.at(&file.text.place))
}

fn items(node: &Node, scope: &Context) -> Result<Vec<Traced>> {
    let list = match node.text().filter(|text| !template::is_template(text)) {
        Some(expression) => template::evaluate(expression, scope)?,
        None => render(node, scope)?,
    };
    list.items().ok_or_else(|| {
        Fault::new(format!("`for_each` gave {}, not a list", list.shown()))
            .hint("split text with `| lines` or `| split`")
    })
}
