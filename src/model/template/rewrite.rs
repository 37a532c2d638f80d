//! Edits a template's source before it is compiled, where the engine has no hook for a rule.

use std::ops::Range;

use minijinja::machinery::{Token, tokenize};

use super::outline::{Outline, Output};
use super::scope::is_host_variable;
use super::truth::AS_CONDITION;
use super::{Context, Rules, Syntax};
use crate::model::fault::{Fault, Result};

/// The filter that refuses a value which Ansible would write into text in another way.
pub(super) const AS_TEXT: &str = "as_text";

/// The source to compile. `is_lone` says that it is one `{{ }}`, whose value is not turned into text.
pub(super) fn rewritten(
    source: &str,
    syntax: Syntax,
    rules: Rules,
    is_lone: bool,
    context: &Context,
) -> Result<String> {
    let mut outline = Outline::of(source, syntax);
    // In a file, Ansible reads a backslash as Jinja does, and a runbook writes a value as Ansible does.
    if syntax == Syntax::File {
        outline.outputs.clear();
    }
    let mut openings = Vec::new();
    let mut closings = Vec::new();
    for parent in &outline.optional_parents {
        openings.push(parent.start);
        closings.push((parent.end, "|default({}))".to_owned()));
    }
    if rules == Rules::Runbook {
        closings.extend(outline.condition_ends.iter().map(|end| (*end, format!("|{AS_CONDITION} "))));
    }
    let is_from_ansible =
        |output: &&Output| output.uses_ansible || output.roots.iter().any(|root| is_host_variable(context, root));
    let guarded: Vec<&Output> =
        outline.outputs.iter().filter(|_| rules == Rules::Runbook && !is_lone).filter(is_from_ansible).collect();
    if !guarded.is_empty() {
        let insides = insides(source, syntax);
        for output in guarded {
            let Some(inside) = insides.get(insides.partition_point(|inside| inside.end < output.end)) else { continue };
            openings.push(inside.start);
            closings.push((inside.end, format!(")|{AS_TEXT} ")));
        }
    }
    let mut insertions: Vec<(usize, String)> = openings.into_iter().map(|at| (at, "(".to_owned())).collect();
    insertions.extend(closings);
    for output in &outline.outputs {
        insertions.extend(literal_backslashes(source, output, rules)?.into_iter().map(|at| (at, r"\".to_owned())));
    }
    // It is stable, so what is inserted at one place keeps its order.
    insertions.sort_by_key(|(at, _)| *at);
    let mut result = String::new();
    let mut copied = 0;
    for (at, text) in insertions {
        let Some(before) = source.get(copied..at) else { continue };
        result += before;
        result += &text;
        copied = at;
    }
    Ok(result + &source[copied..])
}

/// What stands in each `{{ }}`.
fn insides(source: &str, syntax: Syntax) -> Vec<Range<usize>> {
    let mut insides = Vec::new();
    let mut inside: Option<Range<usize>> = None;
    for (token, span) in tokenize(source, false, syntax.environment().syntax().clone()).map_while(Result::ok) {
        match token {
            Token::VariableStart => inside = None,
            Token::VariableEnd => insides.extend(inside.take()),
            _ => inside = Some(inside.map_or(span.start_offset as usize, |it| it.start)..span.end_offset as usize),
        }
    }
    insides
}

/// Ansible takes a backslash within `{{ }}` as itself, and Jinja as an escape. Gives the places that need another.
fn literal_backslashes(source: &str, output: &Output, rules: Rules) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for literal in output.literals.iter().filter(|_| rules == Rules::Inventory || output.uses_ansible) {
        let written = source.get(literal.range.clone()).unwrap_or_default();
        if written.get(1..written.len().saturating_sub(1)) == Some(&literal.value) {
            continue;
        }
        if rules == Rules::Runbook {
            require_one_meaning(written, literal.is_pattern)?;
        }
        let mut bytes = (literal.range.start..).zip(written.bytes());
        while let Some((at, _)) = bytes.find(|(_, byte)| *byte == b'\\') {
            places.push(at);
            places.extend(bytes.next().filter(|(_, escaped)| br#"\'""#.contains(escaped)).map(|(at, _)| at));
        }
    }
    Ok(places)
}

fn require_one_meaning(written: &str, is_pattern: bool) -> Result<()> {
    let hint = if is_pattern && written.contains(r"\\") {
        r"write one backslash, as in '\1' and '\d'; to match a backslash, write '\x5c'"
    } else if !is_pattern && written.contains('\\') {
        "put the YAML value in double quotes, so that YAML reads the escape; or use `.splitlines()`, or `{% set %}`"
    } else {
        return Ok(());
    };
    Err(Fault::new(format!("Ansible and Jinja read the backslash in {written} differently")).hint(hint))
}
