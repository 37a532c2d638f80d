//! Two files that define one static pod. kubelet loads a `.bak` too, and either may win.

use std::collections::BTreeMap;

use super::{Condition, Finding, Next};
use crate::formats::manifest::Definition;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::model::shell::quote;

pub fn check(hosts: &BTreeMap<HostName, Result<Vec<Definition>>>) -> Vec<Finding> {
    let mut by_pod = BTreeMap::<_, Vec<&str>>::new();
    for (host, definitions) in hosts {
        definitions.iter().flatten().for_each(|it| by_pod.entry((host, &it.pod)).or_default().push(&it.path));
    }
    let finding = |((host, pod), mut paths): ((&HostName, &String), Vec<&str>)| {
        // A copy's name is the longer.
        paths.sort_by_key(|path| (!path.ends_with(".yaml") && !path.ends_with(".yml"), path.len()));
        let copies: Vec<String> = paths[1..].iter().map(|path| quote(path)).collect();
        Finding {
            condition: Condition::DuplicateManifest,
            evidence: format!(
                "On {host}, the static pod {pod} is defined by {}.\nkubelet \
                 loads them all, so an edit of one may have no effect.",
                paths.join(" and ")
            ),
            next: Next::Person(format!(
                "compare them; if {} is the right one, run this on {host}, which restarts the pod: mv -i {} /root/",
                paths[0],
                copies.join(" ")
            )),
        }
    };
    by_pod.into_iter().filter(|(_, paths)| paths.len() > 1).map(finding).collect()
}
