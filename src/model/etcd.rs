//! What etcd says of its members.

use serde::{Deserialize, Serialize};

/// Hexadecimal, as etcdctl shows and takes it; JSON numbers cannot hold 64 bits safely.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String", inline, description = "")]
pub struct Id(pub u64);

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Member {
    pub id: Id,
    /// Empty until the member has started once.
    pub name: String,
    pub peer_urls: Vec<String>,
    pub learner: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alarm {
    NoSpace,
    Corrupt,
}

impl std::fmt::Display for Alarm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::NoSpace => "NOSPACE",
            Self::Corrupt => "CORRUPT",
        })
    }
}

/// What one member says of itself and of the cluster. None of it needs quorum.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub cluster: Id,
    pub member: Id,
    pub leader: Option<Id>,
    pub term: u64,
    pub raft_index: u64,
    pub revision: i64,
    pub version: String,
    pub db_bytes: i64,
    pub db_bytes_in_use: i64,
    pub alarms: Vec<Alarm>,
    /// Empty on a learner, which does not answer that question.
    pub members: Vec<Member>,
    /// An empty store can run under the ID of a real cluster.
    pub holds_kubernetes: bool,
}

impl Status {
    /// Only a running member tells its version.
    pub fn is_from_files(&self) -> bool {
        self.version.is_empty()
    }
}
