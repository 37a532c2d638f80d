//! A plan's graph, for Mermaid and for Graphviz.

use std::collections::HashMap;

use crate::model::plan::Plan;

/// Pairs of positions: each step, after one that it needs.
pub fn edges(plan: &Plan) -> Vec<(usize, usize)> {
    let positions: HashMap<&String, usize> =
        plan.steps.iter().enumerate().map(|(position, step)| (&step.id, position)).collect();
    let needs = plan.steps.iter().enumerate().flat_map(|(to, step)| step.needs.iter().map(move |need| (need, to)));
    needs.filter_map(|(need, to)| Some((*positions.get(need)?, to))).collect()
}

pub fn mermaid(plan: &Plan) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || " _-./".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
    };
    let mut out = "flowchart TD\n".to_owned();
    for (position, step) in plan.steps.iter().enumerate() {
        let class = if step.effect.ends_the_way_back() { ":::final" } else { "" };
        out += &format!("  s{position}[\"{}\"]{class}\n", step.id.chars().map(escape).collect::<String>());
    }
    out.extend(edges(plan).into_iter().map(|(from, to)| format!("  s{from} --> s{to}\n")));
    out + "  classDef final stroke:#c00,stroke-width:3px\n"
}

pub fn dot(plan: &Plan) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let mut out = format!("digraph {} {{\n  node [shape=box];\n", quoted(&plan.runbook));
    for step in &plan.steps {
        let style = if step.effect.ends_the_way_back() { ", color=red, penwidth=2" } else { "" };
        out += &format!("  {} [tooltip={}{style}];\n", quoted(&step.id), quoted(&step.name));
    }
    out.extend(
        edges(plan)
            .into_iter()
            .map(|(from, to)| format!("  {} -> {};\n", quoted(&plan.steps[from].id), quoted(&plan.steps[to].id))),
    );
    out + "}\n"
}
