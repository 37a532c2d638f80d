//! Jinja templates, rendered strictly and only once.

mod ansible;
mod callees;
mod command;
pub mod file;
pub mod lookup;
mod outline;
mod rewrite;
mod same_text;
mod scope;
pub mod truth;
mod variable;

use std::sync::{Arc, LazyLock};

use ansible::Quoted;
use ansible::names::{self, Kind};
pub use command::{render_command, secret_in_command};
use lookup::Lookup;
use minijinja::value::{Kwargs, Object, ObjectRepr, Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use outline::Outline;
use regex::Regex;
use same_text::as_same_text;
pub use same_text::require_same_text;
pub use scope::with_host;
pub use variable::{render_variable, variable_environment};

use super::fault::{Fault, Result};
use super::traced::{self, Traced};
use super::{Value, to_value};

/// The names that a template sees.
pub type Context = minijinja::Value;

/// Bounds a template's time and memory: a step is an instruction, or 64 bytes that it makes.
const FUEL: u64 = 5_000_000;

const LONGEST_RESULT: usize = 16 << 20;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| truth::strict(environment("{#", "#}")));
/// Shell code uses `${#name}`, so commands get comment marks that nobody types.
static SHELL_ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = truth::strict(environment("{#-#-", "-#-#}"));
    environment.add_filter(rewrite::AS_TEXT, as_same_text(Syntax::Command));
    for name in ["quote", "ansible.builtin.quote"] {
        environment.add_filter(name, |value: &Context| Quoted::of(value).map(Context::from_object));
    }
    environment
});

/// Whose template it is. A runbook's refuses more, and writes `true` and JSON where Python has its own forms.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rules {
    Runbook,
    Inventory,
}

fn environment(comment_start: &'static str, comment_end: &'static str) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // For its report of a fault, the engine would read each name again.
    environment.set_debug(false);
    environment.set_fuel(Some(FUEL));
    let mut syntax = minijinja::syntax::SyntaxConfig::builder();
    if let Ok(syntax) = syntax.keep_trailing_newline(true).comment_delimiters(comment_start, comment_end).build() {
        environment.set_syntax(syntax);
    }
    environment.add_filter("raw", raw);
    environment.add_filter(rewrite::AS_TEXT, as_same_text(Syntax::Text));
    // It would stand in for a variable of that name.
    environment.remove_global("debug");
    ansible::add_to(&mut environment);
    environment.add_filter("tojson", sorted_json);
    environment.add_test("sequence", |value: &Context| value.len().is_some());
    environment.set_formatter(|output, _, value| {
        let text = as_text(value)?;
        traced::note_written(&text);
        Ok(output.write_str(&text)?)
    });
    environment
}

/// Jinja sorts the keys, and MiniJinja does not.
fn sorted_json(value: &Context, indent: Option<Context>, keywords: Kwargs) -> Result<Context, minijinja::Error> {
    if holds_undefined(value) {
        return Err(ErrorKind::UndefinedError.into());
    }
    let mut value = to_value(value);
    value.sort_all_objects();
    minijinja::filters::tojson(&context(value), indent, keywords)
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

fn as_python_text(value: &Context) -> Result<String, minijinja::Error> {
    if holds_undefined(value) {
        return Err(ErrorKind::UndefinedError.into());
    }
    Ok(if value.is_none() { String::new() } else { value.to_string() })
}

fn holds_undefined(value: &Context) -> bool {
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Seq => items().any(|item| holds_undefined(&item)),
        ValueKind::Map => items().any(|key| value.get_item(&key).is_ok_and(|item| holds_undefined(&item))),
        // A function, such as `namespace`, where a variable of that name was meant.
        ValueKind::Plain => {
            value.downcast_object_ref::<Raw>().is_none() && value.downcast_object_ref::<Quoted>().is_none()
        }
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
    /// Text from a file of its own.
    File,
    Command,
    Expression,
}

impl Syntax {
    fn environment(self) -> &'static Environment<'static> {
        match self {
            Self::Command => &SHELL_ENVIRONMENT,
            Self::File => &file::FILE_ENVIRONMENT,
            Self::Text | Self::Expression => &ENVIRONMENT,
        }
    }
}

/// The first parts of the names that a text reads, whatever its filters.
pub fn roots(source: &str) -> Vec<String> {
    let code = is_template(source).then(|| ENVIRONMENT.template_from_str(source).ok()).flatten();
    code.into_iter().flat_map(|code| code.undeclared_variables(false)).collect()
}

/// What `source` reads of its context. Fails on bad syntax, and on a value where a shell cannot keep it as text.
pub fn lookups(source: &str, syntax: Syntax) -> Result<Vec<Lookup>> {
    let environment = syntax.environment();
    let roots = match syntax {
        Syntax::Expression if source.trim_start().starts_with("{{") => {
            return Err(Fault::new("a condition must be a bare expression").hint("remove the `{{` and `}}`"));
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
    let is_builtin = |name: &str| environment.globals().any(|(global, _)| global == name);
    let unknown = outline.functions.iter().filter(|name| roots.contains(*name) && !is_builtin(name));
    Fault::all(unknown.map(|name| names::unknown_function(name)))?;
    callees::check(source, syntax, &outline)?;
    if syntax == Syntax::Command {
        command::check(source)?;
    }
    let keeps_type = syntax == Syntax::Text && lone_expression(source).is_some();
    let lookups = outline.lookups.into_iter().filter(|it| roots.contains(&it.root));
    Ok(lookups.map(|it| Lookup { is_written: it.is_written && !keeps_type, ..it }).collect())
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
    let code = rewrite::rewritten(expression, Syntax::Expression, Rules::Runbook, true, context)?;
    evaluate_in(&ENVIRONMENT, expression, &code, context)
}

/// `code` is the expression as rewritten.
fn evaluate_in(environment: &Environment, expression: &str, code: &str, context: &Context) -> Result<Traced> {
    let (result, trace) = traced::trace(true, || {
        let value = environment.compile_expression(code)?.eval(scope::with_functions(environment, code, context))?;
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
    render_in(&ENVIRONMENT, Rules::Runbook, value, context)
}

fn between_braces(source: &str) -> Option<&str> {
    source.trim_end_matches('\n').strip_prefix("{{")?.strip_suffix("}}")
}

fn lone_expression(source: &str) -> Option<&str> {
    between_braces(source).filter(|inner| {
        !is_template(inner) && !inner.starts_with(['-', '+']) && ENVIRONMENT.compile_expression(inner).is_ok()
    })
}

fn render_in(environment: &Environment<'static>, rules: Rules, value: &Value, context: &Context) -> Result<Traced> {
    let inner = |item| render_in(environment, rules, item, context);
    match value {
        Value::String(source) if is_template(source) => {
            let Some(expression) = lone_expression(source) else {
                return match rules {
                    Rules::Runbook => write_out(environment, rules, source, Syntax::Text, context),
                    Rules::Inventory => variable::write_variable(environment, source, context),
                };
            };
            let code = rewrite::rewritten(source, Syntax::Text, rules, true, context)?;
            let result = evaluate_in(environment, expression, between_braces(&code).unwrap_or(expression), context)?;
            Ok(match result.value.as_str() {
                Some(text) if source.ends_with('\n') => result.converted(format!("{text}\n").into()),
                _ => result,
            })
        }
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::Object(fields) => fields.iter().map(|(key, item)| Ok((key.clone(), inner(item)?))).collect(),
        other => Ok(other.clone().into()),
    }
}

fn write_out(
    environment: &Environment,
    rules: Rules,
    source: &str,
    syntax: Syntax,
    context: &Context,
) -> Result<Traced> {
    let code = rewrite::rewritten(source, syntax, rules, false, context)?;
    let keeps_values = keeps_values(source);
    let (text, trace) = traced::trace(keeps_values, || {
        environment.render_str(&code, scope::with_functions(environment, source, context))
    });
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
    if matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest | ErrorKind::UnknownMethod) {
        let callees = Outline::of(source, syntax).callees;
        let is_unknown = |(kind, name): &&(Kind, String)| !callees::exists(*kind, name);
        if let Some((kind, name)) = callees.iter().find(is_unknown) {
            return kind.unknown(name).within(format!("`{}`", source.trim()));
        }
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
        .hint(remedy(error.detail().unwrap_or_default()))
}

/// For what Jinja accepts, and this engine does not.
fn remedy(detail: &str) -> &'static str {
    if detail.contains("invalid float literal") {
        "add `| trim` before it, or give a default for text that is not a number, as in `| int(0)`"
    } else if detail.contains("% operator on unsupported types string") {
        "use the filter `format`, as in `'%s:%d' | format(host, port)`"
    } else {
        "check the names and filters in it"
    }
}

#[cfg(test)]
mod tests;
