//! cattle-cluster-agent. Rancher holds every worker back until it has connected.

use crate::model::fault::Result;

pub const ATTEMPT: &str = "Connecting to proxy";

#[derive(Clone, Debug, Default)]
pub struct ClusterAgent {
    pub server: Option<String>,
    pub checksum: Option<String>,
    /// By each pod's name. An error where its log cannot be read.
    pub pods: Vec<(String, Result<Link>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    /// It has no probe and logs no success, so this is an attempt that no error has followed.
    Connected,
    /// With the table of why each node is refused.
    Unscheduled(String),
    NotStarted(String),
    /// With the line of its log.
    Failing(String),
}

/// The complaint that stands after the last attempt. A connected agent logs other errors all day.
pub fn complaint(log: &str) -> Option<&str> {
    let is_complaint = |line: &&str| {
        line.starts_with("ERROR: ")
            || ["level=fatal", "Failed to connect to proxy", "Remotedialer proxy error"]
                .iter()
                .any(|it| line.contains(it))
    };
    log.rsplit(ATTEMPT).next()?.lines().find(is_complaint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complaint_after_the_last_attempt_counts() {
        let attempt = "level=info msg=\"Connecting to proxy\"";
        let refusal = "level=error msg=\"Failed to connect to proxy. 400\"";
        assert_eq!(
            complaint(&format!("{attempt}\n{refusal}\nlevel=error msg=\"Remotedialer proxy error\"")),
            Some(refusal)
        );
        assert_eq!(complaint(&format!("{attempt}\n{refusal}\n{attempt}\nlevel=error msg=\"failed to sync\"")), None);
        assert_eq!(complaint("INFO: x\nERROR: u/ping is not accessible"), Some("ERROR: u/ping is not accessible"));
    }
}
