//! The filters and lookups of Ansible's that connection settings are commonly made with.

use std::path::Path;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::{Kwargs, Rest};
use minijinja::{Environment, Error, ErrorKind, State};

use crate::local::file::read_text;
use crate::local::program;
use crate::model::template::{self, Context};
use crate::model::{shell, text};

pub(super) static ANSIBLE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = template::text_environment();
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("lookup", lookup);
    jinja.add_filter("bool", |value: Context| template::truth::ansible_bool(&value).unwrap_or(false));
    jinja.add_filter("ternary", |test: Context, yes: Context, no: Context| if test.is_true() { yes } else { no });
    jinja.add_filter("mandatory", |value: Context, _: Rest<Context>| value);
    jinja.add_filter("quote", |text: String| shell::quote(&text));
    jinja.add_filter("basename", |path: String| path.rsplit('/').next().unwrap_or_default().to_owned());
    jinja.add_filter("dirname", |path: String| path.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned());
    jinja.add_filter("expanduser", |path: String| text::expand_home(&path).display().to_string());
    jinja.add_filter("b64encode", |text: String| BASE64_STANDARD.encode(text));
    jinja.add_filter("b64decode", |text: String| {
        String::from_utf8(BASE64_STANDARD.decode(text.trim()).map_err(failed)?).map_err(failed)
    });
    jinja.add_filter("regex_replace", regex_replace);
    jinja.add_filter("extract", |key: Context, container: Context, more: Option<Context>| {
        let found = container.get_item(&key)?;
        more.map_or(Ok(found.clone()), |key| found.get_item(&key))
    });
    jinja
});

fn failed(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

fn regex_replace(text: String, pattern: String, replacement: Option<String>) -> Result<String, Error> {
    let groups = regex::Regex::new(r"\\(\d)").map_err(failed)?;
    let replacement = groups.replace_all(&replacement.unwrap_or_default().replace('$', "$$"), "$${$1}").into_owned();
    Ok(regex::Regex::new(&pattern).map_err(failed)?.replace_all(&text, replacement).into_owned())
}

fn lookup(state: &State, plugin: String, term: String, options: Kwargs) -> Result<String, Error> {
    match plugin.trim_start_matches("ansible.builtin.") {
        "env" => Ok(std::env::var(&term).ok().or(options.get("default")?).unwrap_or_default()),
        "file" => {
            let path = text::expand_home(&term);
            let beside = state.lookup("inventory_dir").map(|folder| Path::new(&folder.to_string()).join(&path));
            let path = beside.filter(|_| !path.exists()).unwrap_or(path);
            Ok(read_text(&path).map_err(failed)?.trim_end().to_owned())
        }
        "pipe" => {
            let printed = program::output(std::process::Command::new("sh").args(["-c", &term]), format!("`{term}`"));
            Ok(printed.map_err(failed)?.trim_end().to_owned())
        }
        other => Err(failed(format!("the lookup `{other}` is not supported; env, file and pipe are"))),
    }
}
