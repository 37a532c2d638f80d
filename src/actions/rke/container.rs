//! `rke.proxy_container`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{change, inspect_image};
use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::rke1;
use crate::decide::rke1::{NginxProxy, ProxyProblem};
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::shell::script;

/// Recreates nginx-proxy from another image, with the same settings. The old container is kept, stopped.
#[derive(Deserialize, JsonSchema)]
pub struct Recreate {
    /// An image that the host has.
    image: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ContainerSwap {
    old: String,
    restart_policy: String,
    was_running: bool,
    #[serde(default)]
    was_listening: bool,
    request: Value,
}

impl ContainerSwap {
    fn require_undone(&self, proxy: &NginxProxy) -> Result<()> {
        let old = proxy.container.as_ref().filter(|container| container.id == self.old);
        let old = old.ok_or_else(|| Fault::new("nginx-proxy is not the old container"))?;
        require(old.restart_policy() == self.restart_policy, || {
            format!("the old nginx-proxy has the restart policy {}, not {}", old.restart_policy(), self.restart_policy)
        })?;
        require(old.state.running || !self.was_running, || {
            format!("the old nginx-proxy ran before, and is now {}", old.state.status)
        })?;
        require(proxy.is_listening || !self.was_listening, || "the old nginx-proxy no longer listens".to_owned())
    }
}

impl Action for Recreate {
    const NAME: &str = "rke.proxy_container";
    const SCOPE: Scope = Scope::Host;
    const EFFECT: Effect = Effect::Reversible;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ContainerSwap;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<ContainerSwap>> {
        let proxy = rke1::read_proxy(cx.cluster, cx.host()?).await?;
        let old = proxy
            .container
            .ok_or_else(|| Fault::new("there is no container nginx-proxy").hint(ProxyProblem::NoContainer.advice()))?;
        if old.image_name() == self.image {
            return Ok(Finding::settled(format!("nginx-proxy uses the image {}", self.image)));
        }
        let inherited = inspect_image(cx, cx.host()?, &old.image).await?.unwrap_or_default();
        let change = Change::new(format!(
            "recreate nginx-proxy from {} instead of {}, and keep the old one stopped",
            self.image,
            old.image_name()
        ));
        let swap = ContainerSwap {
            request: old.copy_with_image(&self.image, &inherited["Config"]),
            restart_policy: old.restart_policy(),
            was_running: old.state.running,
            was_listening: proxy.is_listening,
            old: old.id,
        };
        Ok(Finding::Needed(change, swap))
    }

    async fn apply(&self, cx: &Writer<'_>, swap: &ContainerSwap) -> Result<Output> {
        // RKE deletes what is named old-nginx-proxy.
        let kept = format!("nginx-proxy-before-{}", cx.job.run);
        let script = script!("scripts/replace-container.sh", OLD = swap.old, KEPT = kept);
        change(cx, "creating the container", script.stdin(swap.request.to_string())).await?;
        Ok(Output::new(format!("nginx-proxy uses the image {}; the old one is {kept}", self.image)))
    }
}

impl Reversible for Recreate {
    async fn undo(&self, cx: &Writer<'_>, swap: &ContainerSwap) -> Result<Output> {
        let script = script!(
            "scripts/restore-container.sh",
            OLD = swap.old,
            RESTART_POLICY = swap.restart_policy,
            WAS_RUNNING = swap.was_running
        );
        change(cx, "restoring the old container", script).await?;
        let host = cx.host()?;
        let is_back = cx.wait(20, async || swap.require_undone(&rke1::read_proxy(cx.cluster, host).await?)).await;
        let hint = format!("read `docker logs nginx-proxy` on {}, fix the cause, and roll back again", host.name);
        is_back.map_err(|fault| fault.hint(hint))?;
        Ok(Output::new("restored the old nginx-proxy"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::Rig;

    /// /run/id holds the ID of the container nginx-proxy. This Docker knows no `dial-stdio`.
    const OLD_DOCKER: &str = r#"docker() {
  case $1 in
    system) echo 'Usage:  docker system COMMAND' ;;
    inspect) cat /run/id ;;
    rename) rm /run/id ;;
    start) cp /run/id /run/started ;;
  esac
}
curl() { cat > /run/request && echo new > /run/id; }"#;

    #[test]
    fn a_docker_before_18_09_gets_the_request_through_curl() {
        let rig = Rig::blank();
        rig.write("/run/id", "old\n");
        let script = script!("scripts/replace-container.sh", OLD = "old", KEPT = "kept").stdin("{}");
        rig.try_run_with(OLD_DOCKER, script).unwrap();
        assert_eq!(["/run/request", "/run/started"].map(|path| rig.read(path).unwrap()), ["{}", "new\n"]);
    }
}
