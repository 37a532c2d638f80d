//! A diagnosis as text and as JSON.

use serde::Serialize;

use super::advice::{Advice, Flags};
use super::terminal::safe;
use super::width::Width;
use crate::diagnose::checks::{Diagnosis, Verdict};
use crate::model::text;

#[derive(Serialize)]
pub struct Report {
    findings: Vec<Advice>,
    checked: Vec<&'static str>,
    not_checked: Vec<Gap>,
    #[serde(skip)]
    verdict: Verdict,
}

#[derive(Serialize)]
struct Gap {
    checks: Vec<String>,
    reason: String,
    /// Whether they were tried and got no answer, as opposed to not being offered here.
    tried: bool,
}

impl Report {
    pub fn new(diagnosis: &Diagnosis, flags: &Flags) -> Self {
        let gap =
            |(why, checks): (&String, &Vec<String>), tried| Gap { checks: checks.clone(), reason: safe(why), tried };
        let unanswered = diagnosis.unanswered.iter().map(|entry| gap(entry, true));
        let not_offered = diagnosis.not_offered.iter().map(|entry| gap(entry, false));
        Self {
            findings: diagnosis.findings.iter().map(|finding| Advice::new(finding, flags)).collect(),
            checked: diagnosis.checked.clone(),
            not_checked: unanswered.chain(not_offered).collect(),
            verdict: diagnosis.verdict(),
        }
    }

    pub fn text(&self, width: Width) -> String {
        let gaps = |heading: &str, tried: bool| {
            let gaps = self.not_checked.iter().filter(|gap| gap.tried == tried);
            width.bullets(heading, gaps.map(|gap| format!("{}\n({})", gap.checks.join("; "), gap.reason)))
        };
        let checked = width.bullets("Checked:", &self.checked);
        let unanswered = gaps("Got no answer:", true);
        let not_offered = gaps("Not checked on this kind of cluster or connection:", false);
        match self.verdict {
            Verdict::Found => {
                let findings: String = self.findings.iter().map(|finding| finding.text(width) + "\n").collect();
                format!(
                    "{findings}{checked}{unanswered}{not_offered}{}.\n",
                    text::count(self.findings.len(), "finding")
                )
            }
            Verdict::Inconclusive => format!(
                "Inconclusive: some checks got no answer, so the cluster may not be healthy.\n\
                 {unanswered}  Next: fix what is named in parentheses, then run diagnose again\n\n\
                 {checked}{not_offered}The checks that ran found nothing.\n"
            ),
            Verdict::Clean => format!("{checked}{not_offered}The checks found nothing.\n"),
        }
    }
}
