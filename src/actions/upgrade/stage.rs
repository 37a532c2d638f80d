//! `upgrade.stage`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::formats::version::Version;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::kubeadm_config;
use crate::operations::output::{Finding, Output};
use crate::shell::{Script, one_liner, script};

/// From this version, kubeadm's checks of a node are known to take a configuration that turns off their image pulls.
const FIRST_WITH_NODE_CHECKS: Version = Version::minor(1, 32);

/// Copies a version's binaries and images to a node, checks that they run, and runs kubeadm's checks of the node. It
/// installs nothing. With packages, it also points the Kubernetes repository at that minor version.
#[derive(Deserialize, JsonSchema)]
pub struct Stage {
    /// The version.
    version: String,
    /// A local directory with kubeadm, kubelet, optionally kubectl, and archives in `images/`. A subdirectory named as
    /// `uname -m` is preferred. By default packages are used.
    binaries: Option<PathBuf>,
    /// Also run the new `kubeadm upgrade plan`. For one control-plane node.
    #[serde(default, rename = "rehearse")]
    dry_run: bool,
    /// kubeadm preflight checks to ignore, comma-separated.
    ignore_checks: Option<String>,
}

/// Where the binaries come from.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Source {
    /// The binaries and the archives to send.
    Directory([Vec<PathBuf>; 2]),
    /// The minor versions that each repository file named before.
    Packages { repositories: BTreeMap<String, String> },
}

/// Reads what `repository_versions` prints.
fn repositories(listing: &str) -> BTreeMap<String, String> {
    let files = listing.lines().filter_map(|line| line.split_once(' '));
    files.map(|(versions, file)| (file.to_owned(), versions.to_owned())).collect()
}

/// The programs, and the archives of images.
fn files(directory: &Path, architecture: &str) -> Result<[Vec<PathBuf>; 2]> {
    let directory = Some(directory.join(architecture)).filter(|own| own.is_dir()).unwrap_or(directory.to_owned());
    let programs = ["kubeadm", "kubelet", "kubectl"].map(|name| directory.join(name));
    programs[..2]
        .iter()
        .try_for_each(|path| std::fs::File::open(path).map(drop).map_err(|error| Fault::io("read", path, &error)))?;
    let archives =
        std::fs::read_dir(directory.join("images")).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut archives: Vec<PathBuf> = archives.filter(|path| path.extension().is_some_and(|end| end == "tar")).collect();
    archives.sort();
    Ok([programs.into_iter().filter(|path| path.is_file()).collect(), archives])
}

impl Stage {
    /// Sends the binaries to the directory in which they wait, and the archives to the runtime.
    async fn send(&self, cx: &Writer<'_>, [binaries, archives]: &[Vec<PathBuf>; 2]) -> Result<()> {
        let version = Version::parse(&self.version)?.to_string();
        let facts = cx.facts().await?;
        for path in binaries.iter().chain(archives) {
            let unreadable = |error| Fault::io("read", path, &error);
            let file = tokio::fs::File::open(path).await.map_err(unreadable)?;
            let length = file.metadata().await.map_err(unreadable)?.len();
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let script = if binaries.contains(path) {
                script!("scripts/receive-binary.sh", VERSION = version, NAME = name, LENGTH = length)
            } else {
                one_liner!(r#"PATH=$PATH:/usr/local/bin; load_images"# for facts)
            };
            let sending = format!("sending {name}");
            cx.say(&sending);
            let source = cx.with_progress(&sending, length, tokio::io::BufReader::with_capacity(1 << 20, file));
            cx.host()?.upload(cx.permit, script, source).await?.ok(&sending)?;
        }
        Ok(())
    }
}

impl Action for Stage {
    const NAME: &str = "upgrade.stage";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    /// `None` in the journals of runbook 0.1, where it stands for packages.
    type Memo = Option<Source>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo>> {
        let host = cx.host()?;
        let release = Version::parse(&self.version)?;
        let Some(directory) = &self.binaries else {
            let look = one_liner!("package_manager; outdated_repositories", VERSION = release.to_string());
            let found = cx.inspect(look).await?.ok("looking for packages")?;
            let (manager, listing) =
                found.split_once('\n').filter(|(first, _)| !first.contains('/')).ok_or_else(|| {
                    Fault::new(format!("kubeadm on {} is not from a package", host.name))
                        .hint("name a directory of binaries with -e binaries=DIR")
                })?;
            let repositories = repositories(listing);
            let edits: String =
                repositories.keys().map(|file| format!("\npoint {file} at v{}", release.without_patch())).collect();
            return Ok(Finding::Needed(
                Change::new(format!("download {release} with {manager}, and pull its images{edits}")),
                Some(Source::Packages { repositories }),
            ));
        };
        let directory = std::path::absolute(directory).map_err(|error| Fault::io("find", directory, &error))?;
        let files = files(&directory, &cx.cluster.facts(&host.name).await?.architecture)?;
        let names: Vec<String> = files.concat().iter().map(|path| path.display().to_string()).collect();
        Ok(Finding::Needed(
            Change::new(format!("send {}, and pull the images that are missing", text::list(&names))),
            Some(Source::Directory(files)),
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, source: &Self::Memo) -> Result<Output> {
        let host = &cx.host()?.name;
        let release = Version::parse(&self.version)?;
        let (facts, mut config) = futures::try_join!(cx.cluster.facts(host), cx.cluster.configuration())?;
        let version = release.to_string();
        let fetch = match source {
            Some(Source::Directory(files)) => self.send(cx, files).await.map(|()| Script::default())?,
            Some(Source::Packages { .. }) | None => script!("scripts/fetch-packages.sh", VERSION = version),
        };
        config["kubernetesVersion"] = version.clone().into();
        let ignored = super::ignored_checks(cx, release, self.ignore_checks.as_deref()).await?;
        let mut check = script!(
            "scripts/check-staged.sh" for facts,
            VERSION = version,
            IGNORED_CHECKS = ignored,
            DRY_RUN = self.dry_run,
            NEEDED_IMAGES = if facts.api.is_some() { "." } else { "/(kube-proxy|pause):" }
        );
        if release >= FIRST_WITH_NODE_CHECKS {
            check = check.then(script!("scripts/check-node.sh", VERSION = version, IGNORED_CHECKS = ignored));
        }
        let script = fetch.then(check).stdin(kubeadm_config::for_host(cx, host, &config).await?);
        super::change(cx, &format!("staging {release}"), script).await?;
        Ok(Output::new(format!("the binaries and images of {release} are staged")))
    }
}

impl Reversible for Stage {
    async fn undo(&self, cx: &Writer<'_>, source: &Self::Memo) -> Result<Output> {
        let host = cx.host()?;
        let release = Version::parse(&self.version)?;
        super::change(cx, "removing the staged binaries", script!("scripts/unstage.sh", VERSION = release.to_string()))
            .await?;
        let Some(Source::Packages { repositories: before }) = source else {
            return Ok(Output::new("removed the staged binaries; the images stay"));
        };

        let now =
            repositories(&cx.inspect(one_liner!("repository_versions")).await?.ok("reading the repository files")?);
        let changed = before.iter().filter(|(file, versions)| now.get(*file) != Some(versions));
        Fault::all(changed.map(|(file, versions)| {
            let named = now.get(file).map_or("no version", String::as_str);
            Fault::new(format!(
                "{file} on {} points at {named} of Kubernetes, but pointed at {versions} before",
                host.name
            ))
            .hint(format!("its backup is missing, so point it at {versions} by hand, and roll back again"))
        }))?;
        Ok(Output::new("removed the staged binaries, and restored the repository files; the images stay"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_memos_of_earlier_runs_are_read() {
        let recall = |memo| serde_json::from_value::<<Stage as Action>::Memo>(memo).unwrap();
        assert_eq!(recall(json!(null)), None);
        assert_eq!(recall(json!([["/a"], []])), Some(Source::Directory([vec!["/a".into()], Vec::new()])));
        let packages = Source::Packages { repositories: repositories("v1.32,v1.33 /etc/a b.list\n") };
        assert_eq!(recall(json!({"repositories": {"/etc/a b.list": "v1.32,v1.33"}})), Some(packages));
    }
}
