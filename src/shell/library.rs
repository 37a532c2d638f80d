//! The shell functions that scripts share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// Each holds only comments and functions, with a blank line between them.
const FILES: [&str; 17] = [
    include_str!("lib/aside.sh"),
    include_str!("lib/controller-manager.sh"),
    include_str!("lib/docker.sh"),
    include_str!("lib/etcd-image.sh"),
    include_str!("lib/etcd.sh"),
    include_str!("lib/holds.sh"),
    include_str!("lib/host.sh"),
    include_str!("lib/kubeadm.sh"),
    include_str!("lib/kubelet.sh"),
    include_str!("lib/logs.sh"),
    include_str!("lib/output.sh"),
    include_str!("lib/packages.sh"),
    include_str!("lib/preparation.sh"),
    include_str!("lib/repositories.sh"),
    include_str!("lib/runtime.sh"),
    include_str!("lib/static-pod.sh"),
    include_str!("lib/systemd.sh"),
];

/// Each function's text, by its name.
pub(super) static FUNCTIONS: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| functions().collect());

pub(super) fn functions() -> impl Iterator<Item = (&'static str, &'static str)> {
    let with_name = |text: &'static str| Some((code_lines(text).next()?.split_once("() ")?.0, text.trim_end()));
    FILES.into_iter().flat_map(|file| file.split("\n\n")).filter_map(with_name)
}

pub(super) fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with('#'))
}

/// The words of a script and of every function that it names, directly or through others.
pub(super) fn names_reached_from(code: &'static str) -> BTreeSet<&'static str> {
    let mut names = BTreeSet::new();
    let mut unread = vec![code];
    while let Some(text) = unread.pop() {
        for word in code_lines(text).flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')) {
            if names.insert(word) {
                unread.extend(FUNCTIONS.get(word));
            }
        }
    }
    names
}

pub(super) fn definitions(names: &BTreeSet<&str>) -> String {
    FUNCTIONS.iter().filter(|(name, _)| names.contains(*name)).map(|(_, text)| format!("{text}\n")).collect()
}
