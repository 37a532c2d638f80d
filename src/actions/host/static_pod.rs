//! `static_pod`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use crate::actions::context::{Reader, Writer};
use crate::actions::{Action, Reversible};
use crate::cluster::manifest::FUNCTIONS;
use crate::model::fault::{Fault, Result};
use crate::model::work::{Change, Finding, Output};

const MOVES: &str = r#"stop_pod() { park "$1"; while [ -n "$(pod_processes "$1")" ]; do sleep 0.2; done; }
start_pod() { unpark "$1"; until [ -n "$(pod_processes "$1")" ]; do sleep 0.2; done; }
"#;

/// Stops, starts or restarts a static pod, and waits until its processes agree.
#[derive(Deserialize, JsonSchema)]
pub struct StaticPod {
    /// The pod's name, which is also its manifest's without `.yaml`.
    name: String,
    /// What it should be.
    state: State,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    Start,
    Stop,
    Restart,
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
    async fn make(&self, cx: &Writer<'_>, step: Move) -> Result<Output> {
        let script = format!("{FUNCTIONS}{MOVES}{}_pod \"$name\"", step.verb());
        let doing = format!("the {} of {}", step.verb(), self.name);
        cx.change(&doing, cx.script(&script, &[("name", &self.name)]))
            .await
            .map(|_| Output::new(format!("{doing} is complete")))
    }
}

impl Action for StaticPod {
    type Memo = Move;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Move>> {
        let look = format!(
            r#"{FUNCTIONS}if [ -e "$live_dir/$name.yaml" ]; then ls -d /var/log/pods/*_"$name"-*_* >/dev/null && echo live; elif [ -e "$parked_dir/$name.yaml" ]; then echo parked; fi"#
        );
        let step = match (
            cx.host()?
                .probe(&cx.script(&look, &[("name", &self.name)]))
                .await?
                .ok("looking for the pod's manifest and its log folder")?
                .trim(),
            self.state,
        ) {
            ("live", State::Started) | ("parked", State::Stopped) => {
                return Ok(Finding::settled(format!("{} is as wanted", self.name)));
            }
            ("live", State::Stopped) => Move::Stop,
            ("live", State::Restarted) => Move::Restart,
            ("parked", _) => Move::Start,
            _ => {
                return Err(Fault::new(format!("there is no /etc/kubernetes/manifests/{}.yaml", self.name))
                    .hint("check the pod's name"));
            }
        };
        Ok(Finding::Needed(Change::new(format!("{} the static pod {}", step.verb(), self.name)), step))
    }

    async fn apply(&self, cx: &Writer<'_>, step: &Move) -> Result<Output> {
        self.make(cx, *step).await
    }
}

impl Reversible for StaticPod {
    async fn undo(&self, cx: &Writer<'_>, step: &Move) -> Result<Output> {
        self.make(cx, if matches!(step, Move::Start) { Move::Stop } else { Move::Start }).await
    }
}
