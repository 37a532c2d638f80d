//! `upgrade.stage`

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::context::{Reader, Writer, require};
use crate::actions::kubeadm::settings::{self, WITH_CONFIG};
use crate::actions::{Action, Reversible};
use crate::cluster::skew::Release;
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::text;
use crate::model::work::{Change, Finding, Output};

const CHECK: &str = r#"require_release "$stage/kubeadm" version -o short
[ ! -e "$stage/kubelet" ] || require_release "$stage/kubelet" --version
fetch_images
[ -z "$rehearse" ] || "$stage/kubeadm" upgrade plan "$release" --ignore-preflight-errors="$ignored""#;

/// Brings a release's programs and images to a node, and checks that they run there. It installs nothing. From packages, it
/// also points the Kubernetes project's repository at that minor version.
#[derive(Deserialize, JsonSchema)]
pub struct Stage {
    /// The release.
    version: String,
    /// A folder on this machine with kubeadm, kubelet, perhaps kubectl, and archives in `images/`. A subfolder named as
    /// `uname -m` comes first. By default the node's packages are used.
    binaries: Option<PathBuf>,
    /// Also have the new kubeadm plan the upgrade, which runs its own checks. For one control plane.
    #[serde(default)]
    rehearse: bool,
    /// kubeadm's preflight checks to pass over, with commas.
    ignore_checks: Option<String>,
}

/// The programs, and the archives of images.
fn files(folder: &Path, architecture: &str) -> Result<[Vec<PathBuf>; 2]> {
    let folder = Some(folder.join(architecture)).filter(|own| own.is_dir()).unwrap_or(folder.to_owned());
    let programs = ["kubeadm", "kubelet", "kubectl"].map(|name| folder.join(name));
    programs[..2]
        .iter()
        .try_for_each(|path| std::fs::File::open(path).map(drop).map_err(|error| Fault::io("read", path, &error)))?;
    let archives = std::fs::read_dir(folder.join("images")).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut archives: Vec<PathBuf> = archives.filter(|path| path.extension().is_some_and(|end| end == "tar")).collect();
    archives.sort();
    Ok([programs.into_iter().filter(|path| path.is_file()).collect(), archives])
}

impl Stage {
    /// Feeds a file to shell code, which has its `$name` and `$length`.
    async fn send(&self, cx: &Writer<'_>, path: &Path, runtime: &str, code: &str) -> Result<()> {
        let fault = |error| Fault::io("read", path, &error);
        let (file, name) =
            (tokio::fs::File::open(path).await.map_err(fault)?, path.file_name().unwrap_or_default().to_string_lossy());
        let variables = [
            ("name", &*name),
            ("length", &file.metadata().await.map_err(fault)?.len().to_string()),
            ("runtime", runtime),
        ];
        let command = super::script(cx, Release::parse(&self.version)?, &format!("{code}\necho stored"), &variables)?;
        (cx.say)(&format!("sending {name}"));
        let program = format!("PATH=$PATH:/usr/local/bin; eval {}", quote(&command.script));
        let answer =
            cx.host()?.upload(cx.permit, true, &program, tokio::io::BufReader::with_capacity(1 << 20, file)).await?;
        require(answer.trim_end().ends_with("stored"), || {
            format!("{name} cannot be sent: {}", text::last_lines(&answer, 4))
        })
    }
}

impl Action for Stage {
    /// The programs and the archives to send.
    type Memo = Option<[Vec<PathBuf>; 2]>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo>> {
        let (host, release) = (cx.host()?, Release::parse(&self.version)?);
        let Some(folder) = &self.binaries else {
            let look = super::script(cx, release, "package_manager; repository_files", &[])?;
            let found = host.probe(&look).await?.ok("looking for packages")?;
            let (manager, repositories) =
                found.split_once('\n').filter(|(first, _)| !first.starts_with('/')).ok_or_else(|| {
                    Fault::new(format!("kubeadm on {} is not from a package", host.name))
                        .hint("name a folder of programs with -e binaries=DIR")
                })?;
            let edits: String = repositories.lines().map(|file| format!("\npoint {file} at v{}", release.0)).collect();
            return Ok(Finding::Needed(
                Change::new(format!("download {release} with {manager}, and pull its images{edits}")),
                None,
            ));
        };
        let folder = std::path::absolute(folder).map_err(|error| Fault::io("find", folder, &error))?;
        let files = files(&folder, &cx.cluster.facts(&host.name).await?.architecture)?;
        let names: Vec<String> = files.concat().iter().map(|path| path.display().to_string()).collect();
        Ok(Finding::Needed(
            Change::new(format!("send {}, and pull the images that are missing", text::list(&names))),
            Some(files),
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, files: &Self::Memo) -> Result<Output> {
        const STORE: &str = r#"mkdir -p "$stage"; cat > "$stage/.$$"; [ "$(wc -c < "$stage/.$$")" = "$length" ] || fail "it is cut short"
            chmod 755 "$stage/.$$"; mv "$stage/.$$" "$stage/$name""#;
        let (host, release) = (&cx.host()?.name, Release::parse(&self.version)?);
        let (facts, mut config) = futures::try_join!(cx.cluster.facts(host), cx.cluster.configuration())?;
        for (paths, code) in files.iter().flatten().zip([STORE, "load_image"]) {
            for path in paths {
                self.send(cx, path, facts.runtime_socket(), code).await?;
            }
        }
        config["kubernetesVersion"] = release.to_string().into();
        let script = format!("{WITH_CONFIG}\n{}\n{CHECK}", if files.is_some() { "" } else { "fetch_packages" });
        let ignored = super::ignored_checks(cx, self.ignore_checks.as_deref()).await?;
        let variables = [
            ("ignored", &*ignored),
            ("runtime", facts.runtime_socket()),
            ("rehearse", if self.rehearse { "yes" } else { "" }),
            ("needed", if facts.api.is_some() { "." } else { "/(kube-proxy|pause):" }),
        ];
        let command =
            super::script(cx, release, &script, &variables)?.stdin(settings::for_host(cx, host, &config).await?);
        cx.change(&format!("staging {release}"), command).await?;
        Ok(Output::new(format!("the programs and images of {release} are there")))
    }
}

impl Reversible for Stage {
    async fn undo(&self, cx: &Writer<'_>, _: &Self::Memo) -> Result<Output> {
        let script = r#"for file in $(repository_files); do restore_copy "$file"; done; clear_stage"#;
        cx.change("clearing up", super::script(cx, Release::parse(&self.version)?, script, &[])?).await?;
        Ok(Output::new("the programs are gone again; the images stay"))
    }
}
