//! The list of API servers that kubeadm kept in its ConfigMap until 1.22.

use crate::model::name::NodeName;
use crate::model::yaml;
use crate::model::yaml::edit::{Editor, Path};

pub const KEY: &str = "ClusterStatus";
const ENDPOINTS: &str = "apiEndpoints";

/// The document without that node; `None` if it does not list it.
pub fn without(text: &str, node: &NodeName) -> Option<String> {
    let mut status = yaml::parse(KEY, text).ok()?.value();
    let endpoints = status.get_mut(ENDPOINTS)?.as_object_mut()?;
    endpoints.shift_remove(node.as_str())?;
    // Cutting its lines keeps the diff to them. Cutting the last node would leave null in place of `{}`.
    let mut editor = Editor::new(text).ok()?;
    if !endpoints.is_empty() && editor.remove(&Path::of(&[ENDPOINTS, node])).is_ok() {
        return Some(editor.into_text());
    }
    serde_saphyr::to_string(&status).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_node_of_that_whole_name_goes() {
        let entry = |name: &str| format!("  {name}:\n    advertiseAddress: 10.0.0.1\n    bindPort: 6443\n");
        let status = |entries: &str| format!("apiEndpoints:\n{entries}kind: ClusterStatus\n");
        assert_eq!(without(&status(&(entry("cp1") + &entry("cp10"))), &"cp1".into()), Some(status(&entry("cp10"))));
        assert_eq!([status(&entry("cp10")), String::new()].map(|text| without(&text, &"cp1".into())), [None, None]);
        assert_eq!(without("apiEndpoints: {cp1: {}, b: 1}", &"cp1".into()).unwrap(), "apiEndpoints:\n  b: 1\n");
    }
}
