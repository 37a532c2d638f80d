//! What only an inventory's templates have: the lookups and the filter that read the operator's machine.

use std::path::Path;
use std::sync::LazyLock;

use minijinja::value::Kwargs;
use minijinja::{Environment, Error, State};

use crate::local::file::read_text;
use crate::local::program;
use crate::model::fault::Fault;
use crate::model::template::{self, Context};
use crate::model::text;

pub(super) static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = template::variable_environment();
    environment.add_function("lookup", lookup);
    environment.add_filter("expanduser", |path: String| text::expand_home(&path).display().to_string());
    environment
});

/// The engine leaves out such a cause if a secret was read, since it may quote one.
fn failed(cause: impl ToString) -> Error {
    Error::new(minijinja::ErrorKind::InvalidOperation, cause.to_string())
}

fn lookup(state: &State, plugin: String, term: String, options: Kwargs) -> Result<Context, Error> {
    Ok(match plugin.trim_start_matches("ansible.builtin.") {
        "env" => std::env::var(&term).ok().map(Context::from).or(options.get("default")?).unwrap_or("".into()),
        "file" => {
            let path = text::expand_home(&term);
            let beside = state.lookup("inventory_dir").map(|directory| Path::new(&directory.to_string()).join(&path));
            let path = beside.filter(|_| !path.exists()).unwrap_or(path);
            let content = read_text(&path).map_err(failed)?;
            let is_stripped = options.get::<Option<bool>>("rstrip")?.unwrap_or(true);
            if is_stripped { content.trim_end() } else { &content }.into()
        }
        "pipe" => {
            let printed = program::output(std::process::Command::new("sh").args(["-c", &term]), format!("`{term}`"));
            printed.map_err(failed)?.trim_end().into()
        }
        _ => {
            let fault = Fault::new("this lookup is not supported").hint("use env, file or pipe");
            return Err(template::raise(fault));
        }
    })
}
