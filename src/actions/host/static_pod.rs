//! `static_pod`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use crate::actions::{Action, Reversible};
use crate::decide::node::kubelet::Kubelet;
use crate::layout::paths::FUNCTIONS;
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Finding, Output};
use crate::operations::context::{Reader, Writer};
use crate::operations::running::{self, Running};

const LOOK: &str = r#"if [ -e "$live_dir/$name.yaml" ]; then
  ls -d /var/log/pods/*_"$name"-*_* > /dev/null && echo live
elif [ -e "$parked_dir/$name.yaml" ]; then
  echo parked
fi"#;
const STOP: &str = r#"park "$name"; while pod_runs "$name"; do sleep 0.2; done"#;
const START: &str = r#"unpark "$name"; await_pod "$name""#;
const RESTART: &str = r#"mark_restarted "$name"; restart_pod "$name""#;

/// Stops, starts or restarts a static pod, and waits until its processes agree. It refuses while kubelet is not running.
#[derive(Deserialize, JsonSchema)]
pub struct StaticPod {
    /// The pod's name, which is also its manifest's without `.yaml`.
    name: String,
    /// What it should be.
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    Start,
    Stop,
    Restart,
}

#[derive(Serialize, Deserialize)]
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
    async fn run(&self, cx: &Writer<'_>, step: Move, script: &str) -> Result<Output> {
        let doing = format!("the {} of {}", step.verb(), self.name);
        cx.change(&doing, cx.script(&[FUNCTIONS, script].concat(), &[("name", &self.name)])).await?;
        Ok(Output::new(format!("{doing} is complete")))
    }
}

impl Action for StaticPod {
    type Memo = Memo;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Memo>> {
        let look = cx.script(&[FUNCTIONS, LOOK].concat(), &[("name", &self.name)]);
        let place = cx.host()?.probe(&look).await?.ok("looking for the pod's manifest and its log directory")?;
        let running = Running::among(cx, &[&self.name]).await?;
        let step = match (place.trim(), self.state, running.has(&self.name)) {
            ("live", State::Started, true) | ("parked", State::Stopped, false) => {
                return Ok(Finding::settled(format!("{} is as wanted", self.name)));
            }
            ("live" | "parked", State::Stopped, _) => Move::Stop,
            ("live", _, _) => Move::Restart,
            ("parked", _, _) => Move::Start,
            _ => {
                return Err(Fault::new(format!("there is no /etc/kubernetes/manifests/{}.yaml", self.name))
                    .hint("check the pod's name"));
            }
        };
        running::require_kubelet(cx, Kubelet::require_up).await?;
        let memo = if running.has(&self.name) { Memo::Running { step, running } } else { Memo::Idle(step) };
        Ok(Finding::Needed(Change::new(format!("{} the static pod {}", step.verb(), self.name)), memo))
    }

    async fn apply(&self, cx: &Writer<'_>, memo: &Memo) -> Result<Output> {
        let script = match memo.step() {
            Move::Start => START,
            Move::Stop => STOP,
            Move::Restart => RESTART,
        };
        self.run(cx, memo.step(), script).await
    }
}

impl Reversible for StaticPod {
    async fn undo(&self, cx: &Writer<'_>, memo: &Memo) -> Result<Output> {
        if memo.step() == Move::Start {
            return self.run(cx, Move::Stop, STOP).await;
        }
        self.run(cx, Move::Start, r#"unpark "$name""#).await?;
        if let Memo::Running { step: Move::Stop, running } = memo {
            running.give_time(cx).await?;
        }
        Ok(Output::new(format!("the manifest of {} is in place", self.name)).awaiting_check())
    }

    async fn verify_undo(&self, cx: &Writer<'_>, memo: &Memo, host_changed_since: bool) -> Result<Output> {
        let Memo::Running { running, .. } = memo else { return Ok(Output::new("it was not running before")) };
        // It may have read files that have been put back since.
        if host_changed_since {
            self.run(cx, Move::Restart, RESTART).await?;
        }
        running.await_again(cx).await
    }
}
