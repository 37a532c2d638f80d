//! Templates that are shell commands.

use std::sync::{Arc, LazyLock, Mutex};

use minijinja::value::ValueKind;
use regex::Regex;

use super::ansible::Quoted;
use super::{Context, Raw, Rules, SHELL_ENVIRONMENT, Syntax, as_text, is_template, pattern, raise, write_out};
use crate::model::fault::{Fault, Result};
use crate::model::{locked, shell, traced};

/// Fails on a value where a shell cannot keep it as text.
pub(super) fn check(source: &str) -> Result<()> {
    shell::fill(&outline(source), &[]).map(drop)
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

/// Renders a shell command in which every value arrives as text.
pub fn render_command(source: &str, context: &Context) -> Result<String> {
    if !is_template(source) {
        return Ok(source.to_owned());
    }
    let values = Arc::new(Mutex::new(Vec::new()));
    let mut environment = SHELL_ENVIRONMENT.clone();
    let collected = values.clone();
    environment.set_formatter(move |output, _, value| {
        if let Some(Raw(code)) = value.downcast_object_ref() {
            traced::note_written(code);
            return Ok(output.write_str(code)?);
        }
        let words: Vec<String> = match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.map(|item| as_word(&item)).collect::<Result<_, _>>()?
            }
            _ => vec![as_word(value)?],
        };
        traced::note_written(&words.join(" "));
        locked(&collected).push(words);
        Ok(output.write_str(&shell::HOLE.to_string())?)
    });
    let outline = write_out(&environment, Rules::Runbook, source, Syntax::Command, context)?;
    if outline.is_secret() {
        return Err(secret_in_command(&format!("a value in `{}`", source.trim())));
    }
    let outline = outline.value.as_str().unwrap_or_default();
    let values = locked(&values);
    if outline.matches(shell::HOLE).count() != values.len()
        || values.iter().flatten().any(|word| word.contains(shell::HOLE))
    {
        return Err(Fault::new("a value contains a NUL byte, or was captured by a macro or a `set` block")
            .hint("write `{{ value }}` in the command itself, or pass it through `stdin`"));
    }
    shell::fill(outline, &values)
}

fn as_word(value: &Context) -> Result<String, minijinja::Error> {
    if value.is_none() {
        let hint = "give it a value, skip the step with `when`, or write `{{ value or '' }}` if it may be empty";
        return Err(raise(Fault::new("a value in this command is null").hint(hint)));
    }
    value.downcast_object_ref().map_or_else(|| as_text(value), |Quoted(text)| Ok(text.clone()))
}

pub fn secret_in_command(what: &str) -> Fault {
    Fault::new(format!("{what} is secret, and a command's arguments show in the host's process list"))
        .hint("pass it through `env` or `stdin`")
}
