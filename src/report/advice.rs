//! A finding with its next step spelled out.

use serde::Serialize;

use crate::diagnose::{Condition, Finding, Next};
use crate::model::shell::quote;
use crate::model::text::indent;

/// The flags that the next command needs to get in as this one did.
pub struct Flags {
    pub all: String,
    /// For a command that needs only the API.
    pub api: String,
}

#[derive(Serialize)]
pub struct Advice {
    condition: Condition,
    evidence: String,
    /// A command line, or else `advice`.
    command: Option<String>,
    advice: Option<String>,
}

impl Advice {
    pub fn new(finding: &Finding, flags: &Flags) -> Self {
        let apply = |runbook: &str, flags: &str, params: &[String]| {
            let params: String = params.iter().map(|param| format!(" -e {}", quote(param))).collect();
            Some(format!("runbook apply {runbook}.yaml {flags}{params}"))
        };
        let (command, advice) = match &finding.next {
            Next::Apply(runbook, params) => (apply(runbook, &flags.all, params), None),
            Next::ApplyToApi(runbook, params) => (apply(runbook, &flags.api, params), None),
            Next::Status => (Some(format!("runbook status {}", flags.all)), None),
            Next::Resume(run) => (Some(format!("runbook resume {}", quote(run))), None),
            Next::Person(words) => (None, Some(super::terminal::safe(words))),
        };
        Self { condition: finding.condition, evidence: super::terminal::safe(&finding.evidence), command, advice }
    }

    pub fn text(&self) -> String {
        let next = self.command.as_ref().or(self.advice.as_ref()).map_or("", String::as_str);
        format!("{}\n{}  Next: {next}\n", self.condition.words(), indent(&self.evidence, "  "))
    }
}
