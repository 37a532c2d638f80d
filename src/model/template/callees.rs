//! Checks what a template calls. The engine would look only when it gets there, perhaps past the point of no return.

use super::ansible::names::Kind;
use super::ansible::patterns;
use super::outline::Outline;
use super::rewrite::rewritten;
use super::{Context, ENVIRONMENT, Rules, Syntax};
use crate::model::fault::{Fault, Result};

pub(super) fn exists(kind: Kind, name: &str) -> bool {
    let holds = |test: &str| ENVIRONMENT.empty_state().perform_test(test, &[name.into()]).unwrap_or(false);
    match kind {
        Kind::Filter => holds("filter"),
        Kind::Test => holds("test"),
        Kind::Method => kind.is_added(name),
    }
}

pub(super) fn check(source: &str, syntax: Syntax, outline: &Outline) -> Result<()> {
    let unknown = outline.callees.iter().filter(|(kind, name)| !exists(*kind, name));
    Fault::all(unknown.map(|(kind, name)| kind.unknown(name)))?;
    if syntax == Syntax::Command && outline.outputs.iter().any(|output| output.quotes_a_part) {
        return Err(Fault::new("a value in a command is quoted anyway, so this `quote` would be quoted again")
            .hint("remove it, as a bare list becomes one word per item; or end with `| raw`"));
    }
    if outline.outputs.iter().any(|output| output.uses_ansible) || !outline.patterns.is_empty() {
        let source = rewritten(source, syntax, Rules::Runbook, true, &Context::UNDEFINED)?;
        Fault::all(Outline::of(&source, syntax).patterns.iter().filter_map(|it| patterns::check(it).err()))?;
    }
    Ok(())
}
