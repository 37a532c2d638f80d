//! `static_pod`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use crate::actions::{Action, Reversible, Scope};
use crate::decide::node::kubelet::Kubelet;
use crate::layout::facts::host::HostFacts;
use crate::layout::paths::manifest_path;
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::operations::running::{self, Running};
use crate::shell::{Script, one_liner, script};

/// Stops, starts or restarts a static pod, and waits for its processes. It refuses while kubelet is not running.
#[derive(Deserialize, JsonSchema)]
pub struct StaticPod {
    /// The manifest's file name without `.yaml`.
    name: String,
    /// The desired state.
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    Start,
    Stop,
    Restart,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Memo {
    /// The pod was not running.
    Idle(Move),
    Running {
        step: Move,
        running: Running,
    },
}

impl Memo {
    fn step(&self) -> Move {
        let (Self::Idle(step) | Self::Running { step, .. }) = self;
        *step
    }
}

impl Move {
    fn verb(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart => "restart",
        }
    }
}

impl StaticPod {
    fn script(&self, facts: &HostFacts, step: Move) -> Script {
        match step {
            Move::Start => one_liner!(r#"enable_manifest "$POD"; await_pod "$POD""# for facts, POD = self.name),
            Move::Stop => script!("scripts/stop-pod.sh" for facts, POD = self.name),
            Move::Restart => one_liner!(r#"mark_restarted "$POD"; restart_pod "$POD""# for facts, POD = self.name),
        }
    }

    async fn run(&self, cx: &Writer<'_>, step: Move) -> Result<Output> {
        let doing = format!("the {} of {}", step.verb(), self.name);
        cx.change(&doing, self.script(&*cx.facts().await?, step)).await?;
        Ok(Output::new(format!("{doing} is complete")))
    }
}

impl Action for StaticPod {
    const NAME: &str = "static_pod";
    const SCOPE: Scope = Scope::HostAsRoot;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = ();
    type Memo = Memo;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Memo>> {
        let (found, exit) =
            cx.host()?.try_sections(cx.for_step(script!("scripts/find-manifest.sh", POD = self.name))).await?;
        exit.ok("looking for the pod's manifest and its log directory")?;
        let is_enabled = found.has("enabled");
        if !is_enabled && !found.has("disabled") {
            return Err(Fault::new(format!("there is no {}", manifest_path(&self.name))).hint("check the pod's name"));
        }
        let running = Running::among(cx, &[&self.name]).await?;
        let step = match (is_enabled, self.state, running.has(&self.name)) {
            (true, State::Started, true) | (false, State::Stopped, false) => {
                return Ok(Finding::settled(format!("{} is already in the desired state", self.name)));
            }
            (_, State::Stopped, _) => Move::Stop,
            (true, _, _) => Move::Restart,
            (false, _, _) => Move::Start,
        };
        running::require_kubelet(cx, Kubelet::require_up).await?;
        let memo = if running.has(&self.name) { Memo::Running { step, running } } else { Memo::Idle(step) };
        Ok(Finding::Needed(Change::new(format!("{} the static pod {}", step.verb(), self.name)), memo))
    }

    async fn apply(&self, cx: &Writer<'_>, memo: &Memo) -> Result<Output> {
        self.run(cx, memo.step()).await
    }
}

impl Reversible for StaticPod {
    async fn undo(&self, cx: &Writer<'_>, memo: &Memo) -> Result<Output> {
        if memo.step() == Move::Start {
            return self.run(cx, Move::Stop).await;
        }
        let facts = cx.facts().await?;
        let enable = one_liner!(r#"enable_manifest "$POD""# for facts, POD = self.name);
        cx.change(&format!("the start of {}", self.name), enable).await?;
        if let Memo::Running { step: Move::Stop, running } = memo {
            running.give_time(cx).await?;
        }
        Ok(Output::new(format!("the manifest of {} is in place", self.name)).awaiting_check())
    }

    async fn verify_undo(&self, cx: &Writer<'_>, memo: &Memo, host_changed_since: bool) -> Result<Output> {
        let Memo::Running { running, .. } = memo else { return Ok(Output::new("the pod was not running before")) };
        // It may have read files that have been put back since.
        if host_changed_since {
            self.run(cx, Move::Restart).await?;
        }
        running.await_again(cx).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::{HostKind, Rig};

    #[test]
    fn a_stopped_pod_is_gone_and_starts_again() {
        let action = StaticPod { name: "kube-apiserver".into(), state: State::Stopped };
        for kind in HostKind::WITH_API {
            Rig::new(kind).assert_reversible(
                |facts| action.script(facts, Move::Stop),
                |rig| assert!(!rig.processes().contains(&action.name)),
                |facts| action.script(facts, Move::Start),
            );
        }
    }
}
