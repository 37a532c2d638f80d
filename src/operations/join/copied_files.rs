//! What a join brings from its donor beyond the CAs and keys: its manifests, as kubeadm patches, and the files that
//! they name.

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::joining_node::JoiningNode;
use super::staging_dir::StagingDir;
use crate::cluster::collect::{files, manifests};
use crate::decide::node::identity::MatchesHost;
use crate::layout::kubeadm::manifest_patches::{self, NewNodeSettings};
use crate::model::Value;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::operations::archive::read_files;
use crate::operations::context::{Reader, Writer};
use crate::shell::{Script, one_liner};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CopiedFiles {
    /// The files that the joining node lacks, or has with other content.
    pub files: Vec<String>,
    /// Those of them that it has.
    replaced: Vec<String>,
}

impl CopiedFiles {
    pub async fn look(cx: &Reader<'_>, host: &HostName, donor: &HostName) -> Result<Self> {
        let shared = manifests::shared_files(cx.cluster, donor, &manifests::read(cx.cluster, donor).await?).await?;
        let present =
            files::contents(cx.cluster, host, &shared.hashes.keys().map(String::as_str).collect::<Vec<_>>()).await?;
        let is_needed = |(path, hash): &(&String, &String)| {
            present.get(*path).is_none_or(|(own, _)| own != *hash && !shared.hosts_own.contains(*path))
        };
        let files: Vec<String> = shared.hashes.iter().filter(is_needed).map(|(path, _)| path.clone()).collect();
        Ok(Self { replaced: files.iter().filter(|path| present.contains_key(*path)).cloned().collect(), files })
    }

    /// Sends the patches and the files, and gives the script that puts the files in place.
    pub async fn send(&self, cx: &Writer<'_>, joining: &JoiningNode) -> Result<Script> {
        let JoiningNode { donor, name, address, .. } = joining;
        let (manifests, membership) = futures::try_join!(manifests::read(cx.cluster, donor), cx.cluster.membership())?;
        // After a crash the joining node may be listed already.
        let others = membership.members.iter().map(|entry| &entry.member);
        let others: Vec<_> = others.filter(|member| !member.addresses().iter().any(|other| other == address)).collect();
        let urls = others.iter().flat_map(|member| member.peer_urls.iter().map(|url| format!("{}={url}", member.name)));
        let members: Vec<_> = urls.collect();
        let member_addresses: Vec<_> = others.iter().flat_map(|member| member.addresses()).collect();
        let look = one_liner!(
            r#"for path in $PATHS; do [ ! -e "$path" ] || echo "$path"; done"#,
            PATHS = manifest_patches::SYSTEM_DIRECTORIES.join(" ")
        );
        let found = cx.host()?.inspect(look).await?.stdout;
        let system_directories: Vec<&str> = found.lines().collect();
        let mut voters = Vec::new();
        for host in membership.healthy_hosts() {
            voters.push(cx.cluster.facts(&host).await?.member(&host)?.client.url());
        }
        let node = NewNodeSettings {
            host: &cx.host()?.name,
            external_etcd: (!membership.topology.is_stacked()).then_some(&voters),
            name,
            address,
            members: &members,
            member_addresses: &member_addresses,
            system_directories: &system_directories,
        };

        let specs: Vec<_> = manifests.specs().collect();
        let send_patch = async |(pod, spec): &(&str, Value)| {
            let patch =
                json!([{"op": "replace", "path": "/spec", "value": manifest_patches::adapted(pod, spec, &node)}]);
            StagingDir::send(cx, &format!("patches/{pod}+json.json"), patch.to_string().as_bytes()).await
        };
        try_join_all(specs.iter().map(send_patch)).await?;
        let mut install: Vec<Script> = specs.iter().map(|(_, spec)| create_mounts(spec)).collect();
        install.extend(self.replaced.iter().map(|path| one_liner!(r#"copy_aside "$FILE""#, FILE = path)));
        if !self.files.is_empty() {
            for (at, file) in read_files(cx, donor, &self.files).await?.iter().enumerate() {
                let path = file.path.to_string_lossy();
                install.push(StagingDir::send_copy(cx, &format!("copied-{at}"), file, &path).await?);
            }
        }
        Ok(install.into_iter().collect())
    }

    /// The script that takes the files out again. They are the donor's, and some hold keys, so no copy is kept.
    pub fn remove(&self) -> Script {
        let remove = |path: &String| {
            if self.replaced.contains(path) {
                one_liner!(r#"restore_copy "$FILE""#, FILE = path)
            } else {
                one_liner!(r#"rm -f "$FILE""#, FILE = path)
            }
        };
        self.files.iter().map(remove).collect()
    }
}

/// kubelet starts no pod whose mount of these types is missing. What is not brought is a log, and starts empty.
pub fn create_mounts(spec: &Value) -> Script {
    let create = |(path, kind)| match kind {
        "Directory" => Some(one_liner!(r#"mkdir -p "$DIRECTORY""#, DIRECTORY = path)),
        "File" => Some(one_liner!(r#"[ -e "$FILE" ] || install -D -m 600 /dev/null "$FILE""#, FILE = path)),
        _ => None,
    };
    manifest_patches::host_paths(spec).filter_map(create).collect()
}
