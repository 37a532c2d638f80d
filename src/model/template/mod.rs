//! Jinja templates, rendered strictly and only once.

mod command;
pub mod file;
pub mod lookup;
mod outline;
pub mod truth;

use std::sync::{Arc, LazyLock};

pub use command::{render_command, secret_in_command};
use lookup::Lookup;
use minijinja::value::{Object, ObjectRepr, Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use outline::Outline;
use regex::Regex;

use super::fault::{Fault, Result};
use super::traced::{self, Traced};
use super::{Value, to_value};

/// The names that a template sees.
pub type Context = minijinja::Value;

/// Bounds a template's time and memory: a step is an instruction, or 64 bytes that it makes.
const FUEL: u64 = 5_000_000;

const LONGEST_RESULT: usize = 16 << 20;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| truth::strict(text_environment()));
/// Shell code uses `${#name}`, so commands get comment marks that nobody types.
static SHELL_ENVIRONMENT: LazyLock<Environment<'static>> =
    LazyLock::new(|| truth::strict(environment("{#-#-", "-#-#}")));

pub fn text_environment() -> Environment<'static> {
    environment("{#", "#}")
}

fn environment(comment_start: &'static str, comment_end: &'static str) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    let mut syntax = minijinja::syntax::SyntaxConfig::builder();
    if let Ok(syntax) = syntax.keep_trailing_newline(true).comment_delimiters(comment_start, comment_end).build() {
        environment.set_syntax(syntax);
    }
    environment.add_filter("raw", raw);
    environment.add_filter(truth::AS_CONDITION, |value: Context| value);
    environment.set_formatter(|output, _, value| {
        let text = as_text(value)?;
        traced::note_written(&text);
        Ok(output.write_str(&text)?)
    });
    environment
}

fn raw(value: Context) -> Result<Context, minijinja::Error> {
    Ok(if value.is_none() { value } else { Context::from_object(Raw(as_text(&value)?)) })
}

/// A fault of ours, on its way through the template engine.
pub fn raise(fault: Fault) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, fault.to_string()).with_source(fault)
}

fn raised(error: &minijinja::Error) -> Option<Fault> {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.find_map(|cause| cause.downcast_ref::<Fault>()).cloned()
}

/// Text that its author wants the shell to read as code.
#[derive(Debug)]
struct Raw(String);

impl Object for Raw {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

fn as_text(value: &Context) -> Result<String, minijinja::Error> {
    Ok(match value.kind() {
        _ if holds_undefined(value) => return Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => String::new(),
        ValueKind::Bool | ValueKind::Seq | ValueKind::Map => to_value(value).to_string(),
        _ => value.to_string(),
    })
}

fn holds_undefined(value: &Context) -> bool {
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Seq => items().any(|item| holds_undefined(&item)),
        ValueKind::Map => items().any(|key| value.get_item(&key).is_ok_and(|item| holds_undefined(&item))),
        _ => value.is_undefined(),
    }
}

pub fn context(data: impl serde::Serialize) -> Context {
    Context::from(Serde(data))
}

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// How a piece of text is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Text,
    Command,
    Expression,
}

impl Syntax {
    fn environment(self) -> &'static Environment<'static> {
        if self == Self::Command { &SHELL_ENVIRONMENT } else { &ENVIRONMENT }
    }
}

/// The first parts of the names that a text reads, whatever its filters.
pub fn roots(source: &str) -> Vec<String> {
    let code = is_template(source).then(|| ENVIRONMENT.template_from_str(source).ok()).flatten();
    code.into_iter().flat_map(|code| code.undeclared_variables(false)).collect()
}

/// What `source` reads of its context. Fails on bad syntax, and on a value where a shell cannot keep it as text.
pub fn lookups(source: &str, syntax: Syntax) -> Result<Vec<Lookup>> {
    lookups_among(source, syntax, &|_| false)
}

/// The same, where the context has names that hide Jinja's own, such as `namespace`.
pub fn lookups_among(source: &str, syntax: Syntax, is_defined: &dyn Fn(&str) -> bool) -> Result<Vec<Lookup>> {
    let environment = syntax.environment();
    let roots = match syntax {
        Syntax::Expression if source.trim_start().starts_with("{{") => {
            return Err(Fault::new("a condition is a bare expression").hint("remove the `{{` and `}}`"));
        }
        Syntax::Expression => environment.compile_expression(source).map(|code| code.undeclared_variables(false)),
        _ if !is_template(source) => return Ok(Vec::new()),
        _ => environment.template_from_str(source).map(|code| code.undeclared_variables(false)),
    };
    let roots = roots.map_err(|error| {
        Fault::new(format!("bad template: {}", error.detail().unwrap_or("syntax error")))
            .hint("fix the Jinja syntax; put text that only looks like a template in {% raw %}...{% endraw %}")
    })?;
    let outline = Outline::of(source, syntax);
    outline.require_known_callees()?;
    if syntax == Syntax::Command {
        command::check(source)?;
    }
    let is_builtin = |name: &str| !is_defined(name) && environment.globals().any(|(global, _)| global == name);
    Ok(outline.lookups.into_iter().filter(|it| roots.contains(&it.root) && !is_builtin(&it.root)).collect())
}

fn pattern(fixed: &str) -> Regex {
    Regex::new(fixed).expect("a fixed pattern is valid")
}

/// Whether a value that is read in one tag can be written by another.
fn keeps_values(source: &str) -> bool {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{%[-+]?\s*(set|for|with|macro|call|filter|do)\b"));
    TAG.is_match(source)
}

pub fn evaluate(expression: &str, context: &Context) -> Result<Traced> {
    evaluate_in(&ENVIRONMENT, expression, context)
}

fn evaluate_in(environment: &Environment, expression: &str, context: &Context) -> Result<Traced> {
    let guarded = truth::guarded(expression, Syntax::Expression);
    let (result, trace) = traced::trace(true, || {
        let value = environment.compile_expression(&guarded)?.eval(context.clone())?;
        if let Some(traced) = value.downcast_object_ref::<Traced>() {
            return Ok(traced.clone());
        }
        if value.len() > Some(LONGEST_RESULT) {
            return Err(too_long());
        }
        if holds_undefined(&value) {
            return Err(ErrorKind::UndefinedError.into());
        }
        Ok(value.downcast_object_ref::<Raw>().map_or_else(|| to_value(&value), |raw| raw.0.clone().into()).into())
    });
    let result = result.map_err(|error| explain(&error, expression, Syntax::Expression, context, trace.has_read))?;
    Ok(if trace.has_read { Traced::secret(result.value) } else { result })
}

pub fn condition(expression: &str, context: &Context) -> Result<bool> {
    let result = evaluate(expression, context)?;
    result.value.as_bool().ok_or_else(|| {
        Fault::new(format!("the condition `{expression}` gave {}, not true or false", result.shown()))
            .hint("add `| bool`, or compare it with something, as in `name == 'yes'` or `items | length > 0`")
    })
}

/// Renders every string in `value`. A lone `{{ x }}` keeps the type of `x`.
pub fn render(value: &Value, context: &Context) -> Result<Traced> {
    render_in(&ENVIRONMENT, value, context)
}

pub fn render_in(environment: &Environment, value: &Value, context: &Context) -> Result<Traced> {
    match value {
        Value::String(source) if is_template(source) => {
            let inner = source.trim_end_matches('\n').strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
            let lone = inner.filter(|inner| {
                !is_template(inner) && !inner.starts_with(['-', '+']) && ENVIRONMENT.compile_expression(inner).is_ok()
            });
            let Some(expression) = lone else { return write_out(environment, source, Syntax::Text, context) };
            let result = evaluate_in(environment, expression, context)?;
            Ok(match result.value.as_str() {
                Some(text) if source.ends_with('\n') => result.converted(format!("{text}\n").into()),
                _ => result,
            })
        }
        Value::Array(items) => items.iter().map(|item| render_in(environment, item, context)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, item)| Ok((key.clone(), render_in(environment, item, context)?))).collect()
        }
        other => Ok(other.clone().into()),
    }
}

fn write_out(environment: &Environment, source: &str, syntax: Syntax, context: &Context) -> Result<Traced> {
    let guarded = truth::guarded(source, syntax);
    let keeps_values = keeps_values(source);
    let (text, trace) = traced::trace(keeps_values, || environment.render_str(&guarded, context.clone()));
    let text = text.and_then(|text| if text.len() > LONGEST_RESULT { Err(too_long()) } else { Ok(text) });
    let text = text.map_err(|error| explain(&error, source, syntax, context, trace.has_read))?;
    Ok(if trace.written.is_empty() {
        Value::from(text).into()
    } else {
        Traced::holding(text, trace.written, !keeps_values)
    })
}

fn too_long() -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, "the result is larger than 16 MiB")
}

/// Names what is undefined, which the template engine's own message does not. Its details may quote a value.
fn explain(error: &minijinja::Error, source: &str, syntax: Syntax, context: &Context, has_read_secret: bool) -> Fault {
    if let Some(fault) = raised(error) {
        return fault.within(format!("`{}`", source.trim()));
    }
    if error.kind() == ErrorKind::OutOfFuel {
        return Fault::new(format!("`{}` takes more than {FUEL} steps", source.trim()))
            .hint("make its loops shorter, or what it builds smaller");
    }
    if error.kind() == ErrorKind::UndefinedError {
        let lookups = lookups(source, syntax).unwrap_or_default();
        let required = lookups.iter().filter(|lookup| !lookup.is_tested);
        let (fault, _) = traced::trace(true, || required.chain(&lookups).find_map(|it| it.resolve(context).err()));
        if let Some(fault) = fault {
            return fault;
        }
    }
    let detail = error.detail().filter(|_| !has_read_secret).map(|detail| format!(": {detail}")).unwrap_or_default();
    Fault::new(format!("cannot render `{}`: {}{detail}", source.trim(), error.kind()))
        .hint("check the names and filters in it")
}

#[cfg(test)]
mod tests;
