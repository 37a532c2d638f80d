//! `rke.proxy_image`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::confd::Confd;
use super::{change, inspect_image};
use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::rke1;
use crate::decide::rke1::ProxyProblem;
use crate::layout::rke1::CONFD;
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::shell::{one_liner, script};

/// Marks an image as ours, with the hash of its confd.
const LABEL: &str = "runbook.confd.sha256";

/// Gives a host a working proxy image under this name, and tests its confd in a container with no network.
#[derive(Deserialize, JsonSchema)]
pub struct Image {
    /// The image's name.
    name: String,
    /// A local confd binary to add to a broken proxy's image. A working proxy's image is only tagged.
    confd: Option<String>,
    /// The image is prebuilt: pull it if it is missing.
    #[serde(default)]
    ready_made: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImageSource {
    Build { base: String, architecture: String, sha256: String },
    Tag { base: String },
    Pull,
    Try,
}

impl Action for Image {
    const NAME: &str = "rke.proxy_image";
    const SCOPE: Scope = Scope::Host;
    const EFFECT: Effect = Effect::Reversible;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ImageSource;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<ImageSource>> {
        let host = cx.host()?;
        let name = &self.name;
        let (proxy, present) = futures::try_join!(rke1::read_proxy(cx.cluster, host), inspect_image(cx, host, name))?;
        let container = proxy
            .container
            .as_ref()
            .ok_or_else(|| Fault::new("there is no container nginx-proxy").hint(ProxyProblem::NoContainer.advice()))?;
        let base = container.image.clone();
        let old = container.image_name();
        let is_sound = proxy.problem().is_none();
        let needed = |summary: String, source| Ok(Finding::Needed(Change::new(summary), source));
        let taken = || {
            Err(Fault::new(format!("{} has another image named {name}", host.name))
                .hint("choose a name with -e image=NAME:TAG"))
        };
        match (&present, &self.confd) {
            (Some(image), _) if is_sound && image["Id"] == base => {
                Ok(Finding::settled(format!("the host has the image {name}")))
            }
            (Some(_), _) if self.ready_made => needed(format!("test the confd in {name}"), ImageSource::Try),
            (None, _) if self.ready_made => needed(format!("pull {name}, and test its confd"), ImageSource::Pull),
            (None, _) if is_sound => {
                needed(format!("tag the working image {old} as {name}"), ImageSource::Tag { base })
            }
            (_, None) => taken(),
            (_, Some(_)) if is_sound => taken(),
            (_, Some(path)) => {
                let Confd { sha256, .. } = Confd::read_for(path, &host.name, &proxy.architecture)?;
                match present {
                    Some(image) if image["Config"]["Labels"][LABEL] == sha256 => {
                        Ok(Finding::settled(format!("the host has the image {name}")))
                    }
                    Some(_) => taken(),
                    None => needed(
                        format!("build {name} from {old}, with {path} (sha256 {sha256}) as {CONFD}"),
                        ImageSource::Build { base, architecture: proxy.architecture, sha256 },
                    ),
                }
            }
        }
    }

    async fn apply(&self, cx: &Writer<'_>, source: &ImageSource) -> Result<Output> {
        let name = &self.name;
        let script = match source {
            ImageSource::Try => one_liner!(r#"try_confd "$NAME""#, NAME = name),
            ImageSource::Pull => one_liner!(r#"docker pull -q -- "$NAME" >&2; try_confd "$NAME""#, NAME = name),
            ImageSource::Tag { base } => one_liner!(r#"docker tag "$BASE" "$NAME""#, BASE = base, NAME = name),
            ImageSource::Build { base, architecture, sha256 } => {
                let file = self.send(cx, architecture, sha256).await?;
                script!(
                    "scripts/build-image.sh",
                    BASE = base,
                    FILE = file,
                    NAME = name,
                    LABEL = format!("{LABEL}={sha256}")
                )
            }
        };
        change(cx, &format!("preparing the image {name}"), script).await?;
        Ok(Output::new(format!("the host has the image {}", self.name)))
    }
}

impl Image {
    /// Gives its path on the host.
    async fn send(&self, cx: &Writer<'_>, architecture: &str, sha256: &str) -> Result<String> {
        let host = cx.host()?;
        let path = self.confd.as_deref().unwrap_or_default();
        let confd = Confd::read_for(path, &host.name, architecture)?;
        require(confd.sha256 == sha256, || format!("{path} has changed since it was checked"))?;
        let script = script!("scripts/receive-confd.sh", RUN = cx.job.run, SHA256 = sha256).with_root(cx.root);
        let received = host.upload(cx.permit, script, &confd.bytes[..]).await?;
        let hint = "check the free space there, then try again";
        received.ok(&format!("sending confd to {}", host.name)).map_err(|fault| fault.hint(hint))
    }
}

impl Reversible for Image {
    async fn undo(&self, cx: &Writer<'_>, source: &ImageSource) -> Result<Output> {
        if matches!(source, ImageSource::Try) {
            return Ok(Output::new("the image was there before"));
        }
        let script = one_liner!(
            r#"! docker image inspect -- "$NAME" > /dev/null 2>&1 || docker rmi -- "$NAME""#,
            NAME = self.name
        );
        change(cx, &format!("removing {}", self.name), script).await?;
        // To the script, a Docker that is down looks like one without the image.
        let host = cx.host()?;
        let name = &self.name;
        let left = inspect_image(cx, host, name).await;
        let left = left.map_err(|fault| fault.hint("check that Docker is running there, then roll back again"))?;
        require(left.is_none(), || format!("{} still has {name}", host.name))
            .map_err(|fault| fault.hint(format!("run `docker rmi {name}` there, then roll back again")))?;
        Ok(Output::new(format!("removed the image {name}")))
    }
}
