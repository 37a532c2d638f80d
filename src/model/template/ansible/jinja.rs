//! Filters that must see their arguments unread or undefined, and those in which MiniJinja differs from Jinja.

use std::sync::Arc;

use minijinja::value::{Kwargs, Object, ObjectRepr, Rest, StringInput, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, ErrorKind, State, filters, functions};

use super::BUILTIN;
use crate::model::fault::Fault;
use crate::model::template::{Context, raise};

type Arguments = Rest<ValueOrKwargs>;
type Filtered = Result<Context, Error>;
type Filter = fn(&mut State, &[Context]) -> Filtered;

pub const OF_ANSIBLE: [(&str, Filter); 4] =
    [("ternary", ternary), ("mandatory", mandatory), ("extract", extract), ("quote", quote)];

pub fn add_to(environment: &mut Environment<'static>) {
    let mut add = |name: String, filter: Filter| {
        environment.add_filter(name, move |state: &mut State, all: Arguments| filter(state, &all.into_values()));
    };
    for (name, filter) in OF_ANSIBLE {
        add(name.to_owned(), filter);
        add(format!("{BUILTIN}{name}"), filter);
    }
    add("default".to_owned(), default);
    add("d".to_owned(), default);
    add("indent".to_owned(), indent);
    environment.add_filter("map", map);
    environment.add_filter("join", join);
    environment.add_function("dict", dict);
}

/// An argument by its position or by its name. It may be null or undefined.
fn argument(positional: &[Context], position: usize, keywords: &Kwargs, name: &str) -> Option<Context> {
    positional.get(position).cloned().or_else(|| keywords.get(name).ok())
}

fn default(state: &mut State, arguments: &[Context]) -> Filtered {
    let (value, positional, keywords): (&Context, &[Context], Kwargs) = from_args(arguments)?;
    let fallback = argument(positional, 0, &keywords, "default_value").unwrap_or("".into());
    let boolean = argument(positional, 1, &keywords, "boolean").unwrap_or(false.into());
    keywords.assert_all_used()?;
    filters::default(state, value, Rest(vec![fallback, boolean]))
}

fn ternary(_: &mut State, arguments: &[Context]) -> Filtered {
    let (test, if_true, if_false, if_null): (&Context, &Context, &Context, Option<&Context>) = from_args(arguments)?;
    let chosen = match if_null {
        _ if test.is_undefined() => return Err(ErrorKind::UndefinedError.into()),
        Some(if_null) if test.is_none() => if_null,
        _ if test.is_true() => if_true,
        _ => if_false,
    };
    Ok(chosen.clone())
}

fn mandatory(_: &mut State, arguments: &[Context]) -> Filtered {
    let (value, positional, keywords): (&Context, &[Context], Kwargs) = from_args(arguments)?;
    // The message is shown with the template's source. Its value could hold a secret.
    argument(positional, 0, &keywords, "msg");
    keywords.assert_all_used()?;
    if value.is_undefined() {
        return Err(raise(Fault::new("a mandatory value is undefined").hint("set it, or check its name")));
    }
    Ok(value.clone())
}

fn extract(_: &mut State, arguments: &[Context]) -> Filtered {
    let (key, container, positional, keywords): (&Context, &Context, &[Context], Kwargs) = from_args(arguments)?;
    let more = argument(positional, 0, &keywords, "morekeys").filter(|more| !more.is_none());
    keywords.assert_all_used()?;
    let more: Vec<Context> = match more {
        Some(keys) if matches!(keys.kind(), ValueKind::Seq | ValueKind::Iterable) => {
            keys.try_iter()?.take(128).collect()
        }
        single => single.into_iter().collect(),
    };
    let inside = |outer: Context, key| if outer.is_undefined() { Ok(outer) } else { outer.get_item(key) };
    more.iter().try_fold(container.get_item(key)?, inside)
}

/// The text that `quote` was given, for a command, where each value is quoted anyway.
#[derive(Debug)]
pub struct Quoted(pub String);

impl Quoted {
    pub fn of(value: &Context) -> Result<Self, Error> {
        match value.kind() {
            ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
            ValueKind::None => Ok(Self(String::new())),
            _ => Ok(Self(value.to_string())),
        }
    }
}

impl Object for Quoted {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "_@%+=:,./-".contains(character);
        if !self.0.is_empty() && self.0.chars().all(is_plain) {
            return f.write_str(&self.0);
        }
        write!(f, "'{}'", self.0.replace('\'', r#"'"'"'"#))
    }
}

fn quote(_: &mut State, arguments: &[Context]) -> Filtered {
    let (value,): (&Context,) = from_args(arguments)?;
    Ok(Context::from_object(Quoted::of(value)?).to_string().into())
}

/// MiniJinja's drops the named arguments of the filter that it applies.
fn map(state: &mut State, list: Context, arguments: Arguments) -> Result<Vec<Context>, Error> {
    let Some(filter) = arguments.first().and_then(|name| name.as_str()).map(str::to_owned) else {
        return filters::map(state, list, arguments);
    };
    let mut arguments = arguments.into_values();
    let mut mapped = Vec::new();
    for item in filters::list(state, list)?.try_iter()? {
        arguments[0] = item;
        let result = state.apply_filter(&filter, &arguments)?;
        state.consume_fuel(1 + result.len().unwrap_or(0) as u64 / 64)?;
        mapped.push(result);
    }
    Ok(mapped)
}

/// MiniJinja's does not take a list of pairs.
fn dict(state: &State, arguments: Arguments) -> Filtered {
    let arguments = arguments.into_values();
    let (start, keywords): (Option<Context>, Kwargs) = from_args(&arguments)?;
    let is_list = |value: &&Context| matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable);
    let Some(list) = start.as_ref().filter(is_list) else { return functions::dict(start, keywords) };
    let mut pairs = Vec::new();
    for pair in filters::list(state, list.clone())?.try_iter()? {
        if pair.len() != Some(2) {
            return Err(raise(Fault::new("`dict` was given an item that is not a pair").hint("make pairs with `zip`")));
        }
        pairs.push((pair.get_item_by_index(0)?, pair.get_item_by_index(1)?));
    }
    functions::dict(Some(Context::from_pairs(pairs)), keywords)
}

/// MiniJinja's takes an undefined item as empty text.
fn join(
    state: &mut State,
    list: Context,
    separator: Option<StringInput<'_>>,
    attribute: Option<&str>,
    keywords: Kwargs,
) -> Filtered {
    let list = filters::list(state, list)?;
    if list.try_iter()?.any(|item| item.is_undefined()) {
        let hint = "check the names before it, or drop such items with `| select('defined')`";
        return Err(raise(Fault::new("`join` was given an item that is undefined").hint(hint)));
    }
    filters::join(state, &list, separator, attribute, keywords)
}

/// MiniJinja's drops a last line break, and does not indent a first line that is empty.
fn indent(state: &mut State, arguments: &[Context]) -> Filtered {
    let (text, width, first, blank, keywords): (&Context, Option<usize>, Option<bool>, _, Kwargs) =
        from_args(arguments)?;
    let text = StringInput::new(state, text)?;
    let lines = text.as_str().lines().count() + 2;
    let columns = width.or(keywords.peek("width")?).unwrap_or(4);
    state.consume_fuel(lines.saturating_mul(columns) as u64 / 64)?;
    let padded = Context::from(format!("{}\n", text.as_str()));
    let indents_first = first.or(keywords.get("first")?).unwrap_or(false);
    let indented = filters::indent(StringInput::new(state, &padded)?, width, Some(false), blank, keywords)?;
    Ok(format!("{}{indented}", " ".repeat(if indents_first { columns } else { 0 })).into())
}
