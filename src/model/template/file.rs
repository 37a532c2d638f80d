//! A template that is a file of its own. It always gives text.

use std::sync::LazyLock;

use minijinja::Environment;

use super::{Context, ENVIRONMENT, Rules, Syntax, as_python_text, write_out};
use crate::model::fault::{Fault, Result};
use crate::model::traced::{self, Traced};

/// As in Ansible's `template` module, the line end after a `{% ... %}` tag is dropped, and values have Python's form.
pub(super) static FILE_ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = ENVIRONMENT.clone();
    if let Ok(syntax) = environment.syntax().to_builder().trim_blocks(true).build() {
        environment.set_syntax(syntax);
    }
    environment.set_formatter(|output, _, value| {
        let text = as_python_text(value)?;
        traced::note_written(&text);
        Ok(output.write_str(&text)?)
    });
    environment
});

pub fn check_syntax(path: &str, source: &str) -> Result<()> {
    let Err(error) = FILE_ENVIRONMENT.template_from_str(source) else { return Ok(()) };
    let line = error.line().unwrap_or(1);
    Err(Fault::new(format!("{path}:{line}: bad template: {}", error.detail().unwrap_or("syntax error")))
        .hint("fix the Jinja syntax; to copy the file as it is, write `src` instead of `template`"))
}

pub fn render(path: &str, source: &str, context: &Context) -> Result<Traced> {
    write_out(&FILE_ENVIRONMENT, Rules::Runbook, source, Syntax::File, context).map_err(|fault| {
        // A short template is quoted in its faults. A file is named instead.
        let message = fault.message.replace(&format!("`{}`", source.trim()), "the template");
        Fault { message, ..fault }.within(path)
    })
}
