//! Whether the process of a static pod is the one that its manifest describes.
//! The old one answers until kubelet ends it.

use crate::formats::log::Log;
use crate::formats::sections::Sections;
use crate::model::fault::Fault;
use crate::model::yaml;

/// kubelet reads its manifests every 20 s, in case it has missed an event.
const KUBELET_NOTICES_WITHIN: f64 = 25.0;
/// A process with a bad flag has ended by then.
const SHORTEST_LIFE: f64 = 2.0;

/// A static pod whose manifest has been written lately. Ages are in seconds.
#[derive(Clone, Debug)]
pub struct ChangedPod {
    manifest_age: f64,
    /// Why kubelet cannot read the manifest.
    pub syntax_error: Option<Fault>,
    /// Of its oldest process.
    pub process_age: Option<f64>,
    pub last_error: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Current,
    /// Either the edit needs no new process, or kubelet is not at work.
    Unchanged,
    NotYet(&'static str),
}

impl ChangedPod {
    /// `None` if its manifest has not changed.
    pub fn parse(sections: &Sections, pod: &str) -> Option<Self> {
        let ages = sections.lines("process-ages");
        let log = Log::parse(sections.text("log"));
        Some(Self {
            manifest_age: sections.text("manifest-age").parse().ok()?,
            syntax_error: yaml::parse(&format!("{pod}.yaml"), sections.get("manifest").unwrap_or_default()).err(),
            process_age: ages.iter().filter_map(|age| age.parse::<f64>().ok()).reduce(f64::max),
            last_error: log.last_fatal().or_else(|| log.last_error()).unwrap_or_default(),
        })
    }

    pub fn verdict(&self) -> Verdict {
        match self.process_age {
            None => Verdict::NotYet("is not running"),
            Some(age) if age < SHORTEST_LIFE => Verdict::NotYet("has only just started"),
            Some(age) if age <= self.manifest_age => Verdict::Current,
            Some(_) if self.manifest_age < KUBELET_NOTICES_WITHIN => Verdict::NotYet("is still the old process"),
            Some(_) => Verdict::Unchanged,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::node::static_pod::Verdict::*;

    #[test]
    fn only_a_process_that_started_after_the_edit_speaks_for_it() {
        let cases = [
            (1.0, Some(500.0), NotYet("is still the old process")),
            (10.0, None, NotYet("is not running")),
            (10.0, Some(0.3), NotYet("has only just started")),
            (10.0, Some(6.0), Current),
            (30.0, Some(500.0), Unchanged),
        ];
        for (manifest_age, process_age, verdict) in cases {
            let pod = ChangedPod { manifest_age, process_age, syntax_error: None, last_error: String::new() };
            assert_eq!(pod.verdict(), verdict);
        }
    }
}
