//! Which runs `prune` keeps.

use crate::model::name::HostName;
use crate::model::text;

/// A directory that a run has left.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Leftover {
    pub host: HostName,
    pub path: String,
    pub bytes: i64,
    pub has_etcd_data: bool,
    #[serde(skip)]
    pub needs_root: bool,
}

impl Leftover {
    pub fn location(&self) -> String {
        format!("{}:{}", self.host, self.path)
    }
}

/// What a finished run still has.
#[derive(Default)]
pub struct Remains {
    pub leftovers: Vec<Leftover>,
    pub unreachable: Vec<HostName>,
    /// The hosts that were unreachable when it released its locks.
    pub locked: Vec<String>,
    /// No later run with the same inventory has saved one.
    pub has_latest_snapshot: bool,
}

/// What the operator has allowed.
#[derive(Clone, Copy, Default)]
pub struct Allowed {
    pub etcd_data: bool,
    pub unreachable: bool,
}

pub struct Reason {
    pub text: String,
    /// The flag that overrides it. A lock has none: `abandon` releases it.
    pub flag: Option<&'static str>,
}

/// A run is kept whole or deleted whole, so that nothing on a host outlives the journal that explains it.
pub fn reasons_to_keep(remains: &Remains, allowed: Allowed) -> Vec<Reason> {
    let mut reasons = Vec::new();
    let data = Vec::from_iter(remains.leftovers.iter().filter(|it| it.has_etcd_data).map(Leftover::location));
    if !data.is_empty() && !allowed.etcd_data {
        reasons.push(Reason {
            text: format!("it set etcd data aside in {}", text::list(&data)),
            flag: Some("--etcd-data"),
        });
    }
    if remains.has_latest_snapshot && !allowed.etcd_data {
        reasons.push(Reason { text: "it has the latest etcd snapshot".to_owned(), flag: Some("--etcd-data") });
    }
    if !remains.unreachable.is_empty() && !allowed.unreachable {
        let text = format!("its files on {} cannot be checked", text::list(&remains.unreachable));
        reasons.push(Reason { text, flag: Some("--ignore-unreachable") });
    }
    if !remains.locked.is_empty() {
        reasons
            .push(Reason { text: format!("it still holds the lock on {}", text::list(&remains.locked)), flag: None });
    }
    reasons
}
