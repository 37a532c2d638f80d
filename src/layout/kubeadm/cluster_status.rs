//! The list of API servers that kubeadm kept in its ConfigMap until 1.22.

use crate::model::{Value, yaml};

pub const KEY: &str = "ClusterStatus";

/// The document without that node; `None` if it does not list it.
pub fn without(text: &str, node: &str) -> Option<String> {
    let parse = |text: &str| yaml::parse(KEY, text).ok().map(|document| document.value());
    let mut status: Value = parse(text)?;
    status.get_mut("apiEndpoints")?.as_object_mut()?.shift_remove(node)?;
    // Cutting its lines keeps the diff to them. That fits the layout that kubeadm writes.
    let (heading, mut is_inside) = (format!("  {node}:\n"), false);
    let is_kept = |line: &&str| {
        is_inside = *line == heading || is_inside && line.starts_with("    ");
        !is_inside
    };
    let cut: String = text.split_inclusive('\n').filter(is_kept).collect();
    if parse(&cut).as_ref() == Some(&status) { Some(cut) } else { serde_saphyr::to_string(&status).ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_node_of_that_whole_name_goes() {
        let entry = |name: &str| format!("  {name}:\n    advertiseAddress: 10.0.0.1\n    bindPort: 6443\n");
        let status = |entries: &str| format!("apiEndpoints:\n{entries}kind: ClusterStatus\n");
        assert_eq!(without(&status(&(entry("cp1") + &entry("cp10"))), "cp1"), Some(status(&entry("cp10"))));
        assert_eq!([status(&entry("cp10")), String::new()].map(|text| without(&text, "cp1")), [None, None]);
        assert_eq!(without("apiEndpoints: {cp1: {}, b: 1}", "cp1").unwrap(), "apiEndpoints:\n  b: 1\n");
    }
}
