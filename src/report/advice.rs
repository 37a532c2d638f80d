//! A finding with its next step spelled out.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;

use super::terminal::safe;
use super::width::Width;

use crate::diagnose::{Condition, Finding, Next};
use crate::model::name::HostName;
use crate::model::shell::quote;
use crate::model::text::{self, indent};

/// The flags that the next command needs to get in as this one did.
pub struct Flags {
    pub all: String,
    /// For a command that needs only the API.
    pub api: String,
}

/// Fills in the commands that were written without knowing how the operator reaches the cluster.
pub fn with_flags(text: &str, flags: &str) -> String {
    static PLACEHOLDER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(runbook apply [\w.-]+) -i INVENTORY").ok());
    match PLACEHOLDER.as_ref().filter(|_| flags.starts_with("-i ")) {
        Some(command) => {
            command.replace_all(text, |found: &Captures<'_>| format!("{} {flags}", &found[1])).into_owned()
        }
        None => text.to_owned(),
    }
}

#[derive(Serialize)]
pub struct Advice {
    condition: Condition,
    hosts: Vec<HostName>,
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
            Next::ApplyToHosts(runbook, param) => {
                (apply(runbook, &flags.all, &[format!("{param}={}", finding.hosts.join(","))]), None)
            }
            Next::Status => (Some(format!("runbook status {}", flags.all)), None),
            Next::Resume(run) => (Some(format!("runbook resume {}", quote(run))), None),
            Next::Person(words) => (None, Some(safe(&with_flags(words, &flags.all)))),
        };
        Self {
            condition: finding.condition,
            hosts: finding.hosts.clone(),
            evidence: safe(&with_flags(&finding.evidence, &flags.all)),
            command,
            advice,
        }
    }

    pub fn text(&self, width: Width) -> String {
        let next = match &self.command {
            Some(command) => format!("  Next: {command}\n"),
            None => width.hang("  Next: ", self.advice.as_deref().unwrap_or_default()),
        };
        // Evidence of several lines may be a table.
        let evidence =
            if self.evidence.contains("  ") { indent(&self.evidence, "  ") } else { width.hang("  ", &self.evidence) };
        let heading = match &self.hosts[..] {
            [] => self.condition.words().to_owned(),
            hosts => format!("{}: {}", self.condition.words(), safe(&text::list_some(hosts, 6))),
        };
        format!("{heading}\n{evidence}{next}")
    }
}
