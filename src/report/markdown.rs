//! A plan as Markdown, for a pull request.

use super::plan::{Details, assignments, facts, heading, outstanding, verdict};
use crate::model::plan::Plan;

/// Text that stays text: no markup, link or mention.
fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '\n' => " ".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '#' | '|' | '&' | '~' | '!' => format!("\\{character}"),
        '@' => "&#64;".to_owned(),
        other => other.to_string(),
    };
    text.chars().map(escape).collect()
}

/// A code block whose fence is longer than any run of backticks in it.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    if text.trim().is_empty() { String::new() } else { format!("{fence}{language}\n{}\n{fence}\n\n", text.trim_end()) }
}

pub fn plan(plan: &Plan) -> String {
    let mut out = format!("# Plan for {}\n\n{}\n\n", escaped(&plan.runbook), escaped(&verdict(plan, false)));
    out += &fenced("text", format!("{}\n{}", assignments(&plan.params), facts(plan)).trim_start());
    if !plan.refusals.is_empty() {
        out += &format!(
            "## Refused\n\n{}",
            fenced("text", &plan.refusals.iter().map(|fault| super::faults("refused", fault)).collect::<String>())
        );
    }
    if !plan.checks.is_empty() || !plan.deferred_checks.is_empty() {
        out += "## Checks\n\n";
        out.extend(
            plan.checks.iter().map(|check| format!("- [x] {}: {}\n", escaped(&check.name), escaped(&check.evidence))),
        );
        out.extend(plan.deferred_checks.iter().map(|name| format!("- [ ] {}: decided at run time\n", escaped(name))));
        out += "\n";
    }
    if !plan.steps.is_empty() {
        out += &format!("## Steps\n\n{}", fenced("mermaid", &super::graph::mermaid(plan)));
    }
    for step in plan.steps.iter().filter(|step| step.is_idle() || !step.is_group()) {
        if plan.point_of_no_return.as_ref() == Some(&step.id) {
            out += "> **Point of no return.** Once the next step starts, there is no rollback.\n\n";
        }
        let number = plan.number_of(&step.id).map(|number| format!("{number}. ")).unwrap_or_default();
        out += &format!("### {number}{}\n\n{}", escaped(&heading(step)), fenced("diff", &Details::default().of(step)));
    }
    if !outstanding(plan).is_empty() {
        out += "## Manual follow-up\n\n";
        out.extend(outstanding(plan).iter().map(|follow_up| format!("- [ ] {}\n", escaped(follow_up))));
    }
    out.trim_end().to_owned() + "\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn output_cannot_close_its_code_block() {
        assert_eq!(super::fenced("text", "a\n```\nb"), "````text\na\n```\nb\n````\n\n");
    }
}
