//! Refuses a value that Ansible would write into text in another way than a runbook does.

use minijinja::value::ValueKind;

use super::{Context, Syntax, raise};
use crate::model::fault::{Fault, Result};

pub fn require_same_text(value: &Context, syntax: Syntax) -> Result<()> {
    match value.kind() {
        _ if syntax == Syntax::File => Ok(()),
        // It becomes one word an item.
        ValueKind::Seq | ValueKind::Iterable if syntax == Syntax::Command => Ok(()),
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => {
            Err(Fault::new("Ansible writes a list or a mapping in Python's form")
                .hint("add `| to_json` or `| join(',')`, or `| string` for that form"))
        }
        ValueKind::Bool => Err(Fault::new("Ansible writes True where a runbook writes true")
            .hint("add `| lower` for true, or `| string` for True")),
        _ => Ok(()),
    }
}

/// The same as a filter.
pub(super) fn as_same_text(syntax: Syntax) -> impl Fn(Context) -> Result<Context, minijinja::Error> {
    move |value| require_same_text(&value, syntax).map(|()| value).map_err(raise)
}
