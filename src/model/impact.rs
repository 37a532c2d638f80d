//! What a task does to the cluster's service, for the summary that opens a plan.
//! Journals and saved plans store these names.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    /// It could do anything, as a command or a written file can. The plan always shows such a task in full.
    #[default]
    Unknown,
    /// It touches no etcd member, API server, endpoint or workload.
    None,
    /// A read-only task whose summary says what becomes of etcd's data.
    ChoosesData,
    /// Its host becomes etcd's only member.
    RestoresEtcd,
    /// Its host gets an etcd member.
    AddsMember,
    /// The member of this host.
    RemovesMember(String),
    /// Its host gets an API server, and an etcd member if `Change::voters` says so.
    JoinsControlPlane,
    SetsEndpoint(String),
    /// Without the count if it is not known yet.
    EvictsPods(Option<Evictions>),
    /// Without regard to disruption budgets.
    DeletesPods,
    RestartsApiServer,
    /// Its host's etcd member does not answer for a while.
    PausesEtcd,
    /// Both the API server and the etcd member of its host.
    RestartsControlPlane,
    /// Its host's etcd member stops too.
    StopsControlPlane,
    StartsControlPlane,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evictions {
    pub node: String,
    pub pods: usize,
}

impl Impact {
    pub fn is_unknown(&self) -> bool {
        *self == Self::Unknown
    }
}
