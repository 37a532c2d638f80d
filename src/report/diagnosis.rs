//! A diagnosis as text and as JSON.

use serde::Serialize;

use super::advice::{Advice, Flags};
use super::bullets;
use super::terminal::safe;
use crate::diagnose::Diagnosis;
use crate::model::text;

#[derive(Serialize)]
pub struct Report {
    findings: Vec<Advice>,
    checked: Vec<&'static str>,
    not_checked: Vec<Gap>,
}

#[derive(Serialize)]
struct Gap {
    checks: Vec<String>,
    reason: String,
}

impl Report {
    pub fn new(diagnosis: &Diagnosis, flags: &Flags) -> Self {
        Self {
            findings: diagnosis.findings.iter().map(|finding| Advice::new(finding, flags)).collect(),
            checked: diagnosis.checked.clone(),
            not_checked: diagnosis
                .unchecked
                .iter()
                .map(|(why, checks)| Gap { checks: checks.clone(), reason: safe(why) })
                .collect(),
        }
    }

    pub fn text(&self) -> String {
        let findings: String = self.findings.iter().map(|finding| finding.text() + "\n").collect();
        let gaps = self.not_checked.iter().map(|gap| format!("{}\n({})", gap.checks.join("; "), gap.reason));
        let verdict = match self.findings.len() {
            0 if self.not_checked.is_empty() => "Nothing is found".to_owned(),
            0 => "Nothing is found in what could be checked".to_owned(),
            count => text::count(count, "finding"),
        };
        format!(
            "{findings}{}{}{verdict}.\n",
            bullets("Checked:", &self.checked),
            bullets("Could not be checked:", gaps)
        )
    }
}
