//! Jinja templates, rendered strictly and only once.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, Mutex};

use minijinja::value::{Object, ObjectRepr, Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use regex::Regex;

use super::fault::{Fault, Result};
use super::{Value, locked, shell, to_value};

/// The names that a template sees.
pub type Context = minijinja::Value;

/// Bounds a template's time and memory: a step is an instruction, or 64 bytes that it makes.
const FUEL: u64 = 5_000_000;

const LONGEST_RESULT: usize = 16 << 20;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(text_environment);
/// Shell code uses `${#name}`, so commands get comment marks that nobody types.
static SHELL_ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| environment("{#-#-", "-#-#}"));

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
    environment
        .add_filter("raw", |value: Context| Ok::<_, minijinja::Error>(Context::from_object(Raw(as_text(&value)?))));
    environment.set_formatter(|output, _, value| Ok(output.write_str(&as_text(value)?)?));
    environment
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

/// The first parts of the names that a text reads, whatever its filters.
pub fn roots(source: &str) -> Vec<String> {
    let code = is_template(source).then(|| ENVIRONMENT.template_from_str(source).ok()).flatten();
    code.into_iter().flat_map(|code| code.undeclared_variables(false)).collect()
}

/// The dotted names that `source` reads. Fails on bad syntax, and on a value where a shell cannot keep it as text.
pub fn names(source: &str, syntax: Syntax) -> Result<BTreeSet<String>> {
    let found = match syntax {
        Syntax::Expression if source.trim_start().starts_with("{{") => {
            return Err(Fault::new("a condition is a bare expression").hint("remove the `{{` and `}}`"));
        }
        Syntax::Expression => ENVIRONMENT.compile_expression(source).map(|code| code.undeclared_variables(true)),
        _ if !is_template(source) => return Ok(BTreeSet::new()),
        Syntax::Text => ENVIRONMENT.template_from_str(source).map(|code| code.undeclared_variables(true)),
        Syntax::Command => SHELL_ENVIRONMENT.template_from_str(source).map(|code| code.undeclared_variables(true)),
    };
    let found = found.map_err(|error| {
        Fault::new(format!("bad template: {}", error.detail().unwrap_or("syntax error")))
            .hint("mend the Jinja syntax; put text that only looks like a template in {% raw %}...{% endraw %}")
    })?;
    require_known_filters(source, syntax)?;
    if syntax == Syntax::Command {
        shell::fill(&outline(source), &[])?;
    }
    let is_builtin = |name: &str| ENVIRONMENT.globals().any(|(global, _)| global == name);
    Ok(found.into_iter().filter(|name| !is_builtin(name)).collect())
}

/// The engine looks a filter up only when it gets there, which may be past the point of no return.
fn require_known_filters(source: &str, syntax: Syntax) -> Result<()> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{%-?\s*raw\s*-?%\}.*?endraw|\{[{%](.*?)[%}]\}"));
    static FILTER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s)"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\|\s*(\w+)"#));
    let code = if syntax == Syntax::Expression {
        vec![source]
    } else {
        CODE.captures_iter(source).filter_map(|tag| Some(tag.get(1)?.as_str())).collect()
    };
    for name in
        code.into_iter().flat_map(|code| FILTER.captures_iter(code)).filter_map(|found| Some(found.get(1)?.as_str()))
    {
        let trial = ENVIRONMENT.compile_expression_owned(format!("0|{name}")).and_then(|code| code.eval(()));
        if trial.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter) {
            return Err(Fault::new(format!("unknown filter `{name}`"))
                .hint("use one of MiniJinja's built-in filters, or `raw`; values in `run` need no `quote`"));
        }
    }
    Ok(())
}

fn pattern(fixed: &str) -> Regex {
    Regex::new(fixed).expect("a fixed pattern is valid")
}

/// A command with a hole for each value and without its control tags.
fn outline(source: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?s)\{%-?\s*raw\s*-?%\}(.*?)\{%-?\s*endraw\s*-?%\}|\{%.*?%\}|\{\{.*?(\|\s*raw\s*-?)?\}\}")
    });
    let outline = TAG.replace_all(source, |tag: &regex::Captures| match (tag.get(1), tag.get(2)) {
        (Some(verbatim), _) => verbatim.as_str().to_owned(),
        (_, Some(_)) => "raw".to_owned(),
        _ if tag[0].starts_with("{%") => String::new(),
        _ => shell::HOLE.to_string(),
    });
    outline.into_owned()
}

pub fn evaluate(expression: &str, context: &Context) -> Result<Value> {
    evaluate_in(&ENVIRONMENT, expression, context)
}

fn evaluate_in(environment: &Environment, expression: &str, context: &Context) -> Result<Value> {
    let value = environment.compile_expression(expression).and_then(|code| code.eval(context.clone()));
    let value = value.and_then(|value| if value.len() > Some(LONGEST_RESULT) { Err(too_long()) } else { Ok(value) });
    let value =
        value.and_then(|value| if holds_undefined(&value) { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) });
    let value = value.map_err(|error| explain(&error, expression, Syntax::Expression, context))?;
    Ok(value.downcast_object_ref::<Raw>().map_or_else(|| to_value(&value), |raw| raw.0.clone().into()))
}

pub fn condition(expression: &str, context: &Context) -> Result<bool> {
    let value = evaluate(expression, context)?;
    value.as_bool().ok_or_else(|| {
        Fault::new(format!("the condition `{expression}` gave {value}, not true or false"))
            .hint("compare it with something, as in `name == 'yes'` or `items | length > 0`")
    })
}

/// Renders every string in `value`. A lone `{{ x }}` keeps the type of `x`.
pub fn render(value: &Value, context: &Context) -> Result<Value> {
    render_in(&ENVIRONMENT, value, context)
}

pub fn render_in(environment: &Environment, value: &Value, context: &Context) -> Result<Value> {
    match value {
        Value::String(source) if is_template(source) => {
            let inner = source.trim_end_matches('\n').strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
            match inner.filter(|inner| {
                !is_template(inner) && !inner.starts_with(['-', '+']) && ENVIRONMENT.compile_expression(inner).is_ok()
            }) {
                Some(expression) => match evaluate_in(environment, expression, context)? {
                    Value::String(text) if source.ends_with('\n') => Ok(format!("{text}\n").into()),
                    value => Ok(value),
                },
                None => write_out(environment, source, context)
                    .map(Value::from)
                    .map_err(|error| explain(&error, source, Syntax::Text, context)),
            }
        }
        Value::Array(items) => items.iter().map(|item| render_in(environment, item, context)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, item)| Ok((key.clone(), render_in(environment, item, context)?))).collect()
        }
        other => Ok(other.clone()),
    }
}

/// Renders a shell command in which every value arrives as text.
pub fn render_command(source: &str, context: &Context) -> Result<String> {
    if !is_template(source) {
        return Ok(source.to_owned());
    }
    let values = Arc::new(Mutex::new(Vec::new()));
    let (mut environment, collected) = (SHELL_ENVIRONMENT.clone(), values.clone());
    environment.set_formatter(move |output, _, value| {
        if let Some(Raw(code)) = value.downcast_object_ref() {
            return Ok(output.write_str(code)?);
        }
        let words = match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.map(|item| as_text(&item)).collect::<Result<_, _>>()?
            }
            _ => vec![as_text(value)?],
        };
        locked(&collected).push(words);
        Ok(output.write_str(&shell::HOLE.to_string())?)
    });
    let outline = write_out(&environment, source, context);
    let outline = outline.map_err(|error| explain(&error, source, Syntax::Command, context))?;
    let values = locked(&values);
    if outline.matches(shell::HOLE).count() != values.len()
        || values.iter().flatten().any(|word| word.contains(shell::HOLE))
    {
        return Err(Fault::new("a value holds a NUL byte, or was captured by a macro or a `set` block")
            .hint("write `{{ value }}` in the command itself, or pass it through `stdin`"));
    }
    shell::fill(&outline, &values)
}

fn write_out(environment: &Environment, source: &str, context: &Context) -> Result<String, minijinja::Error> {
    Some(environment.render_str(source, context.clone())?)
        .filter(|text| text.len() <= LONGEST_RESULT)
        .ok_or_else(too_long)
}

fn too_long() -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, "the result is larger than 16 MiB")
}

/// Names what is undefined, which the template engine's own message does not.
fn explain(error: &minijinja::Error, source: &str, syntax: Syntax, context: &Context) -> Fault {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    if let Some(fault) = causes.find_map(|cause| cause.downcast_ref::<Fault>()) {
        return fault.clone();
    }
    if error.kind() == ErrorKind::OutOfFuel {
        return Fault::new(format!("`{}` takes more than {FUEL} steps", source.trim()))
            .hint("make its loops shorter, or what it builds smaller");
    }
    if error.kind() == ErrorKind::UndefinedError {
        for path in names(source, syntax).unwrap_or_default() {
            let (mut parent, mut walked) = (context.clone(), Vec::new());
            for name in path.split('.') {
                walked.push(name);
                match parent.get_attr(name) {
                    Ok(child) if !child.is_undefined() => parent = child,
                    _ => {
                        let known = parent.try_iter().into_iter().flatten().map(|key| key.to_string());
                        return Fault {
                            message: format!("`{}` is undefined", walked.join(".")),
                            ..Fault::unknown("name", name, known)
                        };
                    }
                }
            }
        }
    }
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    Fault::new(format!("cannot render `{}`: {}{detail}", source.trim(), error.kind()))
        .hint("check the names and filters in it")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn scope() -> Context {
        context(json!({"n": 3, "on": true, "list": ["a b", "c"], "evil": "{{ n }}; rm", "deep": {"key": 1}}))
    }

    #[test]
    fn a_lone_expression_keeps_its_type_and_output_is_not_rendered_again() {
        let rendered = render(&json!(["{{ n }}", "n={{ n }} {{ on }}", "{{ list }}", "{{ evil }}!"]), &scope());
        assert_eq!(rendered.unwrap(), json!([3, "n=3 true", ["a b", "c"], "{{ n }}; rm!"]));
    }

    #[test]
    fn an_undefined_name_is_named_wherever_it_stands() {
        for source in ["{{ deep.kye }}", "x{{ deep.kye }}", "{{ [deep.kye] }}"] {
            let fault = render(&json!(source), &scope()).unwrap_err();
            assert_eq!(
                (fault.message.as_str(), fault.hint.as_deref()),
                ("`deep.kye` is undefined", Some("did you mean `key`?"))
            );
        }
    }

    #[test]
    fn a_condition_must_be_boolean() {
        assert_eq!(condition("n > 2", &scope()), Ok(true));
        assert!(condition("'false'", &scope()).is_err());
    }

    #[test]
    fn commands_quote_values_unless_raw() {
        let command = render_command("x {{ list }} {{ evil }} {{ evil | raw }} ${#y}", &scope()).unwrap();
        assert_eq!(command, "x 'a b' c '{{ n }}; rm' {{ n }}; rm ${#y}");
        assert!(names("echo `a {{ n }}`", Syntax::Command).is_err());
        assert!(names("echo `a {{ n | raw }}`", Syntax::Command).is_ok());
    }
}
