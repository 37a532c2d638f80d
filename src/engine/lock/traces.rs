//! What runs leave on a host: the names of their changes, and a line of history when they end.

use std::collections::BTreeSet;

use crate::engine::world::Closing;
use crate::model::fault::Result;
use crate::transport::host::{Command, Host};

const CHANGED: &str = "changed";

#[derive(Debug, Default)]
pub struct HostRecords {
    /// The run's jobs. `None` if the host has no record of the run, for this user.
    pub jobs: Option<BTreeSet<String>>,
    /// Oldest first. A run that is rolled back later has a second line.
    pub history: Vec<(String, Closing)>,
}

pub fn history_line(closing: Closing) -> String {
    format!("{} {}", closing.records, if closing.leaves_changes { CHANGED } else { "unchanged" })
}

impl HostRecords {
    pub async fn read(host: &Host, run: &str, as_root: bool) -> Result<Self> {
        let script = [&host.state_dir(), include_str!("traces.sh")].concat();
        let seen = host.probe(&Command::script(&script, &[("run", run)]).with_root(as_root)).await?;
        Ok(Self::parse(&seen.ok(&format!("{}: reading the run's records", host.name))?))
    }

    pub fn parse(text: &str) -> Self {
        let mut traces = Self::default();
        for line in text.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["jobs"] => traces.jobs = Some(BTreeSet::new()),
                ["job", file] => traces.jobs.get_or_insert_default().extend(file.split('.').next().map(str::to_owned)),
                ["ended", run, records, word] => {
                    let closing = Closing { records: records.parse().unwrap_or(0), leaves_changes: word == CHANGED };
                    traces.history.push((run.to_owned(), closing));
                }
                _ => {}
            }
        }
        traces
    }

    /// The runs that ended after this one, and whose changes stand.
    pub fn runs_after<'a>(&'a self, run: &str) -> BTreeSet<&'a str> {
        let own = self.history.iter().position(|(other, _)| other == run);
        let mut later = BTreeSet::new();
        let mut earlier = BTreeSet::new();
        for (at, (other, closing)) in self.history.iter().enumerate().filter(|(_, (other, _))| other != run) {
            // A run's id starts with its time.
            if own.map_or(other.as_str() < run, |own| at < own) {
                earlier.insert(other);
            } else if closing.leaves_changes && !earlier.contains(other) {
                later.insert(other.as_str());
            } else {
                later.remove(other.as_str());
            }
        }
        later
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_run_counts_until_it_is_rolled_back() {
        let history =
            "ended 1 9 changed\nended 2 9 changed\nended 3 9 changed\nended 4 9 changed\nended 3 15 unchanged";
        assert_eq!(HostRecords::parse(history).runs_after("2"), ["4"].into());
        assert_eq!(HostRecords::parse(history).runs_after("1a"), ["2", "4"].into());
    }
}
