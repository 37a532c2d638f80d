//! Python's methods of text, lists and mappings, apart from those that change their value.

use minijinja::value::{Tuple, ValueKind, from_args};
use minijinja::{Error, ErrorKind, State};
use minijinja_contrib::pycompat;

use crate::model::fault::Fault;
use crate::model::template::{Context, raise};

/// pycompat also has `title` and `isnumeric`, with results that differ from Python's.
pub const NAMES: &str = "capitalize count endswith find format get index isalnum isalpha isascii isdigit islower \
    isspace isupper items join keys lower lstrip partition removeprefix removesuffix replace rfind rpartition rsplit \
    rstrip split splitlines startswith strip upper values zfill";

const LINE_BREAKS: [char; 10] = ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

fn refusal(method: &str, problem: &str, hint: &str) -> Error {
    raise(Fault::new(format!("`{method}` {problem}")).hint(hint))
}

pub fn call(state: &mut State, value: &Context, method: &str, arguments: &[Context]) -> Result<Context, Error> {
    if value.is_undefined() || method != "get" && arguments.iter().any(Context::is_undefined) {
        return Err(ErrorKind::UndefinedError.into());
    }
    if !NAMES.split(' ').any(|name| name == method) {
        return Err(ErrorKind::UnknownMethod.into());
    }
    if let Some(text) = value.as_str()
        && let Some(result) = of_text(state, text, method, arguments)?
    {
        return Ok(result);
    }
    if value.kind() == ValueKind::Seq && method == "index" {
        let (wanted,): (&Context,) = from_args(arguments)?;
        let position = value.try_iter()?.position(|item| item == *wanted);
        return position
            .map(Context::from)
            .ok_or_else(|| refusal(method, "found no such item", "check with `in` first"));
    }
    pycompat::unknown_method_callback(state, value, method, arguments)
}

/// `None` for what pycompat does as Python does.
fn of_text(state: &mut State, text: &str, method: &str, arguments: &[Context]) -> Result<Option<Context>, Error> {
    let word = || from_args::<(&str,)>(arguments).map(|(word,)| word);
    let triple = |parts: [&str; 3]| Context::from(Tuple::from(parts.map(Context::from)));
    Ok(Some(match method {
        "split" | "rsplit" | "partition" | "rpartition" if arguments.first().and_then(Context::as_str) == Some("") => {
            return Err(refusal(method, "needs a separator that is not empty", "for the characters, use `| list`"));
        }
        "isdigit" | "isalpha" | "isalnum" if !text.is_ascii() => {
            return Err(refusal(method, "supports only ASCII text here", "use the test `match`"));
        }
        "join" => {
            let (items,): (&Context,) = from_args(arguments)?;
            state.apply_filter("join", &[items.clone(), text.into()])?
        }
        "removeprefix" => text.strip_prefix(word()?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(word()?).unwrap_or(text).into(),
        "partition" => {
            let separator = word()?;
            triple(text.split_once(separator).map_or([text, "", ""], |(before, after)| [before, separator, after]))
        }
        "rpartition" => {
            let separator = word()?;
            triple(text.rsplit_once(separator).map_or(["", "", text], |(before, after)| [before, separator, after]))
        }
        "rsplit" => {
            let (separator, most): (&str, Option<usize>) = from_args(arguments)?;
            let parts: Vec<&str> = text.rsplitn(most.unwrap_or(usize::MAX).saturating_add(1), separator).collect();
            parts.into_iter().rev().collect()
        }
        "splitlines" => {
            let () = from_args(arguments)?;
            text.replace("\r\n", "\n").split_terminator(LINE_BREAKS).collect()
        }
        "zfill" => {
            let (width,): (u16,) = from_args(arguments)?;
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
            format!("{sign}{}{digits}", "0".repeat(usize::from(width).saturating_sub(text.chars().count()))).into()
        }
        _ => return Ok(None),
    }))
}
