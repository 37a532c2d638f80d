//! Static pod manifests, and edits of one flag that leave every other line alone.

use std::path::{Path, PathBuf};

use super::flags::Flags;
use crate::model::fault::{Fault, Result};
use crate::model::yaml::edit::{self, Editor, Scalar};
use crate::model::{Value, yaml};

/// A file that kubelet loads, and the pod that it defines.
#[derive(Clone, Debug)]
pub struct Definition {
    pub path: String,
    /// With its namespace.
    pub pod: String,
}

impl Definition {
    /// `None` unless the text is a pod's manifest.
    pub fn parse(path: &str, text: &str) -> Option<Self> {
        let pod = Some(yaml::parse("", text).ok()?.value()).filter(|pod| pod["kind"] == "Pod")?;
        let namespace = pod["metadata"]["namespace"].as_str().unwrap_or("default");
        Some(Self { path: path.to_owned(), pod: format!("{namespace}/{}", pod["metadata"]["name"].as_str()?) })
    }
}

pub fn container(manifest: &str) -> Option<Value> {
    Some(yaml::parse("", manifest).ok()?.value().pointer("/spec/containers/0")?.clone())
}

pub fn image(manifest: &str) -> Option<String> {
    Some(container(manifest)?["image"].as_str().unwrap_or_default().to_owned())
}

/// The flags of its first container.
pub fn flags(manifest: &str) -> Option<Flags> {
    let container = container(manifest)?;
    let lists = ["command", "args"].iter().filter_map(|key| container[key].as_array());
    Some(Flags::of(lists.flatten().filter_map(Value::as_str)))
}

/// Sets a flag, or removes it. A new one goes after the flag `beside`.
pub fn with_flag(manifest: &str, name: &str, value: Option<&str>, beside: &str) -> Result<String> {
    let is_as_wanted = |edited: &String| match value {
        Some(_) => flags(edited).is_some_and(|flags| flags.get(name) == value),
        // It may also stand inside a longer item, such as a shell's script.
        None => container(edited).is_some_and(|container| !container.to_string().contains(&format!("--{name}"))),
    };
    edit_flag(manifest, name, value, beside).ok().filter(is_as_wanted).ok_or_else(|| {
        Fault::new(format!("--{name} cannot be edited in its manifest"))
            .hint("write the command as kubeadm does, with one `- --flag=value` per line")
    })
}

fn edit_flag(manifest: &str, name: &str, value: Option<&str>, beside: &str) -> Result<String> {
    let mut editor = Editor::new(manifest)?;
    let item = value.map(|value| format!("--{name}={value}"));
    let existing = items_of_flag(&editor, name);
    // Last first, so that a removal does not renumber the others.
    for path in existing.iter().rev() {
        match &item {
            Some(item) => editor.set(path, Scalar::Plain(item))?,
            None => editor.remove(path)?,
        }
    }
    if existing.is_empty()
        && let Some(item) = &item
        && let Some(neighbour) = items_of_flag(&editor, beside).last()
    {
        editor.add_item_after(neighbour, Scalar::Plain(item))?;
    }
    Ok(editor.into_text())
}

/// The items that set a flag of the first container.
fn items_of_flag(editor: &Editor, name: &str) -> Vec<edit::Path> {
    let container = edit::Path::of(&["spec", "containers", "0"]);
    let flag = format!("--{name}");
    let items = ["command", "args"].into_iter().flat_map(|list| editor.items(&container.join(list)));
    items.filter(|path| editor.text_at(path).split('=').next() == Some(flag.as_str())).collect()
}

/// An etcd manifest that joins these members. With its data gone, it then fails instead of founding an empty cluster.
pub fn joining(manifest: &str, initial_cluster: &str) -> Result<String> {
    const BESIDE: &str = "initial-advertise-peer-urls";
    let manifest = with_flag(manifest, "force-new-cluster", None, BESIDE)?;
    let manifest = with_flag(&manifest, "initial-cluster", Some(initial_cluster), BESIDE)?;
    with_flag(&manifest, "initial-cluster-state", Some("existing"), "initial-cluster")
}

/// Where a path inside the pod's first container lies on the host, if it does.
pub fn host_path(manifest: &str, path: &str) -> Option<String> {
    let pod = yaml::parse("", manifest).map(|pod| pod.value()).unwrap_or_default();
    let list = |pointer| pod.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
    let translate = |mount: &Value| {
        let rest = Path::new(path).strip_prefix(mount["mountPath"].as_str()?).ok()?;
        let volume = list("/spec/volumes").find(|volume| volume["name"] == mount["name"])?;
        let root = Path::new(volume["hostPath"]["path"].as_str()?).join(mount["subPath"].as_str().unwrap_or_default());
        Some((rest.components().count(), root.join(rest).components().collect::<PathBuf>()))
    };
    let innermost = list("/spec/containers/0/volumeMounts").filter_map(translate).min();
    innermost.map(|(_, found)| found.display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_flags_of_membership_change() {
        let pod = |flags: &str| {
            format!(
                "spec:\n  containers:\n  - command: # ours\n    - \
                 --initial-advertise-peer-urls=u\n{flags}    name: etcd\n"
            )
        };
        let wanted = pod("    - --initial-cluster=a=u,b=v\n    - --initial-cluster-state=existing\n");
        for before in [
            "",
            "    - \"--initial-cluster=a=u\"\n    - --force-new-cluster\n",
            "    - --force-new-cluster=true\n    - --initial-cluster=c=w\n    - --initial-cluster-state=new\n",
        ] {
            assert_eq!(joining(&pod(before), "a=u,b=v").unwrap(), wanted);
        }
    }

    #[test]
    fn a_path_is_followed_through_the_innermost_mount() {
        let pod = "spec:
          containers: [{volumeMounts: [{name: a, mountPath: /etc}, {name: b, mountPath: /etc/enc}, {name: c, mountPath: /one}]}]
          volumes: [{name: a, hostPath: {path: /x}}, {name: b, hostPath: {path: /srv}}, {name: c, hostPath: {path: /f}}]";
        assert_eq!(
            ["/etc/enc/a.yaml", "/one", "/other"].map(|path| host_path(pod, path).unwrap_or_default()),
            ["/srv/a.yaml", "/f", ""]
        );
    }

    #[test]
    fn a_layout_that_cannot_be_edited_is_refused() {
        assert!(joining("spec: {containers: [{command: [etcd, --initial-cluster=a=u]}]}", "b=v").is_err());
    }
}
