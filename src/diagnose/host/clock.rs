//! Hosts whose clocks disagree with the others.

use crate::decide::etcd::survey::Survey;
use crate::diagnose::{Condition, Finding};

/// Reading a clock over SSH takes some seconds on a busy host.
const MOST_SECONDS_APART: f64 = 30.0;

pub fn check(survey: &Survey) -> Vec<Finding> {
    let mut offsets: Vec<f64> = survey.states().map(|(_, state)| state.facts.clock_offset).collect();
    // This machine's clock decides only a tie.
    offsets.extend(offsets.len().is_multiple_of(2).then_some(0.0));
    offsets.sort_by(f64::total_cmp);
    let usual = offsets.get(offsets.len() / 2).copied().unwrap_or_default();
    let mut findings = Vec::new();
    for (host, state) in survey.states() {
        let ahead = state.facts.clock_offset - usual;
        if ahead.abs() > MOST_SECONDS_APART {
            let direction = if ahead > 0.0 { "ahead of" } else { "behind" };
            let evidence = format!(
                "The clock is {:.0} s {direction} the other hosts'. Certificates, tokens and Leases may look invalid.",
                ahead.abs()
            );
            let advice = "fix time synchronization there; `timedatectl` shows its state";
            findings.push(Finding::advise(Condition::ClockSkew, evidence, advice).on(host));
        }
    }
    findings
}
