//! What a host does for the control plane. Only where etcd is a service can a host have one duty without the other.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeRoles {
    pub etcd: bool,
    pub api: bool,
}

impl NodeRoles {
    pub const BOTH: Self = Self { etcd: true, api: true };
    pub const WORKER: Self = Self { etcd: false, api: false };
}
