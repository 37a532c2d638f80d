//! Turns a step's templates into hosts, items and requests. Plans and runs share this, so they cannot disagree.

use super::frame::{Frame, Slot};
use super::params;
use crate::actions::host::command::BINARY_MARK;
use crate::model::fault::{Fault, Result};
use crate::model::request::{Request, TaskId};
use crate::model::span::Span;
use crate::model::template::{self, Context};
use crate::model::yaml::Node;
use crate::model::{Fields, Value, secrets};
use crate::spec::{Call, RUN, Runbook, Step, Work};
use crate::transport::ssh::shell::{OUTPUT_LIMIT, cut_mark};

/// The argument of `assert` that is a bare expression.
pub const ASSERTION: (&str, &str) = ("assert", "that");

fn render(node: &Node, scope: &Context) -> Result<Value> {
    template::render(&node.value(), scope).map_err(|fault| fault.at(&node.place))
}

fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn text(node: &Node, scope: &Context) -> Result<String> {
    render(node, scope).map(as_text)
}

pub fn condition(node: &Node, scope: &Context) -> Result<bool> {
    template::condition(node.text().unwrap_or_default(), scope).map_err(|fault| fault.at(&node.place))
}

pub fn whole_number(node: &Node, scope: &Context, least: usize) -> Result<usize> {
    let word = text(node, scope)?;
    let number = word.parse().ok().filter(|number| *number >= least);
    number.ok_or_else(|| {
        Fault::new(format!("`{word}` is not a whole number from {least} up")).hint("give a count").at(&node.place)
    })
}

/// Each host's slots in turn; a step without hosts has one such list.
pub fn slots(step: &str, hosts: Option<&[String]>, items: Option<&[Value]>) -> Vec<Vec<Slot>> {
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
pub struct Spread {
    pub hosts: Option<Vec<String>>,
    pub items: Option<Vec<Value>>,
    pub serial: Option<usize>,
}

impl Spread {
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

    pub fn spread(&self, step: &Step) -> Result<Spread> {
        let scope = self.scope(&Slot::default());
        Ok(Spread {
            hosts: step
                .hosts
                .as_ref()
                .map(|node| self.hosts(node, &scope, step.allow_empty).map_err(|fault| fault.at(&node.place)))
                .transpose()?,
            items: step
                .for_each
                .as_ref()
                .map(|node| {
                    self.guarded(node, &scope)
                        .and_then(|value| items(node, value, &scope))
                        .map_err(|fault| fault.at(&node.place))
                })
                .transpose()?,
            serial: step.serial.as_ref().map(|node| whole_number(node, &scope, 1)).transpose()?,
        })
    }

    pub fn hosts(&self, node: &Node, scope: &Context, allow_empty: bool) -> Result<Vec<String>> {
        fn terms(value: Value) -> Vec<String> {
            if let Value::Array(items) = value {
                items.into_iter().flat_map(terms).collect()
            } else {
                vec![as_text(value)]
            }
        }
        let value = render(node, scope)?;
        let is_list = value.is_array();
        let terms = terms(value);
        // A list that has rendered down to its exclusions means no host, not all the others.
        let emptied = is_list && terms.iter().all(|term| term.is_empty() || term.starts_with(['!', '&']));
        let pattern = if emptied { String::new() } else { terms.join(",") };
        Fault::all(if allow_empty {
            self.inventory.unknown_exclusions(&pattern)
        } else {
            self.inventory.unknown_names(&pattern)
        })?;
        match self.inventory.select(&pattern)? {
            none if none.is_empty() && !allow_empty => {
                Err(Fault::new(format!("`hosts: {}` matches no host", terms.join(",")))
                    .hint("mend the pattern, or set `allow_empty: true`"))
            }
            hosts => Ok(hosts),
        }
    }

    pub fn applies(&self, step: &Step, slot: &Slot) -> Result<bool> {
        step.when.as_ref().map_or(Ok(true), |when| condition(when, &self.scope(slot)))
    }

    pub fn request(&self, call: &Call, slot: &Slot) -> Result<Request> {
        let scope = self.scope(slot);
        let mut args = match call.args.text().filter(|_| call.action == RUN) {
            Some(command) => {
                template::render_command(command, &scope).map_err(|fault| fault.at(&call.args.place))?.into()
            }
            None => {
                let entries = call.args.entries().unwrap_or_default().into_iter();
                entries
                    .map(|(key, node)| Ok((key.text().unwrap_or_default(), self.guarded(node, &scope)?)))
                    .collect::<Result<Value>>()?
            }
        };
        if let Some(that) = call
            .args
            .get(ASSERTION.1)
            .filter(|that| call.action == ASSERTION.0 && !that.text().is_some_and(template::is_template))
        {
            args[ASSERTION.1] = condition(that, &scope)?.into();
        }
        secrets::remember_kubernetes_secrets(&args);
        let variables = call.env.iter().flat_map(|env| env.entries().unwrap_or_default());
        let env = variables
            .map(|(name, node)| Ok((name.text().unwrap_or_default().to_owned(), as_text(self.guarded(node, &scope)?))));
        let timeout = call
            .timeout
            .as_ref()
            .map(|node| Span::from_value(&render(node, &scope)?).map_err(|fault| fault.at(&node.place)));
        let request = Request {
            action: call.action.clone(),
            args,
            sudo: call.sudo,
            env: env.collect::<Result<_>>()?,
            stdin: call.stdin.as_ref().map(|node| self.guarded(node, &scope).map(as_text)).transpose()?,
            timeout: timeout.transpose()?,
            secret: call.secret,
        };
        self.vet(call, &request).map_err(|fault| fault.at(&call.place)).map(|()| request)
    }

    /// The undo of a command runs in that command's environment, as `rm -r $DIR/x` would expect.
    pub fn requests(&self, work: &Work, slot: &Slot) -> Result<(Request, Option<Request>)> {
        let request = self.request(&work.call, slot)?;
        let undo = work.undo.as_ref().map(|undo| self.request(undo, slot)).transpose()?.map(|undo| Request {
            env: request.env.clone().into_iter().chain(undo.env).collect(),
            sudo: undo.sudo.or(request.sudo),
            ..undo
        });
        Ok((request, undo))
    }

    /// What can be seen only in the rendered request, since values pass through lists and other runbooks.
    fn vet(&self, call: &Call, request: &Request) -> Result<()> {
        let whole = request.to_string();
        if whole.contains(&cut_mark(OUTPUT_LIMIT)) || whole.contains(BINARY_MARK) {
            return Err(Fault::new("this uses output that was cut at 1 MiB, or was binary")
                .hint("write it to a file on the host instead"));
        }
        let (Some(command), Some(written)) = (request.args.as_str(), call.args.text()) else { return Ok(()) };
        let frames = std::iter::successors(Some(self), |frame| frame.parent.as_deref());
        let mut secrets = frames.flat_map(|frame| super::inputs::secret_params(&frame.runbook, &frame.params).0);
        // A very short secret is in most commands by chance.
        match secrets.find(|(_, value)| value.len() >= 6 && command.contains(value) && !written.contains(value)) {
            Some((name, _)) => Err(Fault::new(format!("the secret `{name}` would show in the host's process list"))
                .hint("pass it through `env` or `stdin`")),
            None => Ok(()),
        }
    }

    /// Renders a node. A value made from a secret by a filter no longer looks like it, and is masked whole.
    fn guarded(&self, node: &Node, scope: &Context) -> Result<Value> {
        for scalar in node.scalars() {
            let names = template::names(scalar.text().unwrap_or_default(), template::Syntax::Text).unwrap_or_default();
            if names.iter().any(|path| self.runbook.is_secret(path)) {
                let rendered = render(scalar, scope)?;
                if secrets::found_in(&as_text(rendered.clone())).is_empty() || rendered.is_array() {
                    secrets::remember_value(&rendered);
                }
            }
        }
        render(node, scope)
    }

    /// The parameters that a `use` step hands to its runbook.
    pub fn arguments(&self, used: &Runbook, with: Option<&Node>, slot: &Slot) -> Result<Fields> {
        let given = with
            .map(|with| self.guarded(with, &self.scope(slot)))
            .transpose()?
            .and_then(|given| given.as_object().cloned());
        params::bind(used, &given.unwrap_or_default(), &self.inventory, params::Origin::Runbook)
    }

    pub fn outputs(&self) -> Result<Fields> {
        let Some(node) = &self.runbook.outputs else { return Ok(Fields::new()) };
        let outputs = render(node, &self.scope(&Slot::default()))?;
        Ok(outputs
            .as_object()
            .cloned()
            .unwrap_or_default()
            .into_iter()
            .chain([("outputs".to_owned(), outputs)])
            .collect())
    }
}

fn items(node: &Node, rendered: Value, scope: &Context) -> Result<Vec<Value>> {
    let value = match node.text().filter(|text| !template::is_template(text)) {
        Some(expression) => template::evaluate(expression, scope)?,
        None => rendered,
    };
    match value {
        Value::Array(items) => Ok(items),
        other => {
            Err(Fault::new(format!("`for_each` gave {other}, not a list"))
                .hint("split text with `| lines` or `| split`"))
        }
    }
}
