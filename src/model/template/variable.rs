//! Templates in an inventory's variables. Ansible reads the same files, so they follow its rules alone.

use std::sync::{Arc, Mutex};

use minijinja::Environment;

use super::{Context, Rules, Syntax, as_python_text, environment, render_in, truth, write_out};
use crate::model::fault::Result;
use crate::model::traced::{self, Traced};
use crate::model::{Value, locked, to_value};

/// Without the lookups, which read the operator's machine.
pub fn variable_environment() -> Environment<'static> {
    let mut environment = environment("{#", "#}");
    if let Ok(syntax) = environment.syntax().to_builder().trim_blocks(true).build() {
        environment.set_syntax(syntax);
    }
    environment.add_filter("bool", |value: Context| truth::ansible_bool(&value).unwrap_or(false));

    environment
}

pub fn render_variable(environment: &Environment<'static>, value: &Value, context: &Context) -> Result<Traced> {
    render_in(environment, Rules::Inventory, value, context)
}

/// A template that writes one value and nothing else gives that value, with its type.
pub(super) fn write_variable(environment: &Environment<'static>, source: &str, context: &Context) -> Result<Traced> {
    let values = Arc::new(Mutex::new(Vec::new()));
    let collected = values.clone();
    let mut environment = environment.clone();
    environment.set_formatter(move |output, _, value| {
        let text = as_python_text(value)?;
        traced::note_written(&text);
        output.write_str(&text)?;
        locked(&collected).push((to_value(value), text));
        Ok(())
    });
    let written = write_out(&environment, Rules::Inventory, source, Syntax::Text, context)?;
    let text = written.value.as_str().unwrap_or_default();
    if let [(value, only)] = &locked(&values)[..]
        && only == text
        && !value.is_string()
    {
        return Ok(written.converted(value.clone()));
    }
    // A line break after a tag is dropped, unless it ends the template.
    let breaks_at_end = |text: &str| text.len() - text.trim_end_matches('\n').len();
    let dropped = breaks_at_end(source).saturating_sub(breaks_at_end(text));
    Ok(written.converted(format!("{text}{}", "\n".repeat(dropped)).into()))
}
