//! Members on whose hosts nothing could restore etcd. That is best learnt before an outage.

use std::collections::BTreeMap;

use crate::decide::etcd::restore_tool::{self, RestoreTools};
use crate::diagnose::{Condition, Finding, Next};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

pub fn check(hosts: &BTreeMap<HostName, Result<RestoreTools>>) -> Vec<Finding> {
    let finding = |fault: Fault| {
        Finding::new(
            Condition::NoRestoreTool,
            format!("{}.", fault.message),
            Next::Person(fault.hint.unwrap_or_default()),
        )
    };
    restore_tool::obstacles(hosts).into_iter().map(finding).collect()
}
