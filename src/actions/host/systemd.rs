//! `systemd.unit`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use crate::actions::{Action, Reversible, Scope};
use crate::layout::paths::KUBELET_UNIT;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::shell::{Script, one_liner, script};

/// Starts, stops, restarts, enables or disables a unit. A started unit must still be running a second later. A rollback
/// that also undoes earlier changes on the host restarts the unit afterwards.
#[derive(Deserialize, JsonSchema)]
pub struct Unit {
    /// The unit.
    name: String,
    /// The desired state.
    state: Option<State>,
    /// Whether it should start at boot.
    enabled: Option<bool>,
    /// Do not wait until it has started.
    #[serde(default)]
    no_block: bool,
}

/// The `systemctl` verbs that make the change, and those that take it back.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Verbs {
    forward: Vec<String>,
    back: Vec<String>,
    /// It kept failing before the change, so the undo cannot require more of it.
    #[serde(default)]
    was_failing: bool,
}

impl Unit {
    async fn run(&self, cx: &Writer<'_>, script: Script, verbs: &[String]) -> Result<Output> {
        let done = format!("systemctl {} {}", verbs.join(" and "), self.name);
        cx.change(&done, script).await.map(|_| Output::new(done))
    }
}

fn starts(verbs: &[String]) -> bool {
    verbs.iter().any(|verb| verb == "start" || verb == "restart")
}

impl Action for Unit {
    const NAME: &str = "systemd.unit";
    const SCOPE: Scope = Scope::HostAsRoot;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = ();
    type Memo = Verbs;

    /// Pods keep running while kubelet restarts. Any other unit may be anything.
    fn impact(&self) -> Impact {
        let runs_afterwards = matches!(self.state, Some(State::Started | State::Restarted));
        if self.name == KUBELET_UNIT && runs_afterwards { Impact::None } else { Impact::Unknown }
    }

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Verbs>> {
        let look = one_liner!(
            r#"systemctl show -p LoadState -p ActiveState -p UnitFileState -p NRestarts -- "$UNIT""#,
            UNIT = self.name
        );
        let shown = cx.inspect(look).await?.ok("systemctl show")?;
        let has = |lines: &[&str]| shown.lines().any(|line| lines.contains(&line));
        require(!has(&["LoadState=not-found"]), || format!("there is no unit `{}`", self.name))
            .map_err(|fault| fault.hint("check its name"))?;
        let running = !has(&["ActiveState=inactive", "ActiveState=failed"]);
        let enabled = has(&["UnitFileState=enabled"]);
        let boot = match self.enabled {
            Some(true) if !enabled => Some(("enable", "disable")),
            Some(false) if enabled => Some(("disable", "enable")),
            _ => None,
        };
        let now = match self.state {
            Some(State::Started | State::Restarted) if !running => Some(("start", "stop")),
            Some(State::Stopped) if running => Some(("stop", "start")),
            Some(State::Restarted) => Some(("restart", "start")),
            _ => None,
        };
        let mut verbs = Verbs::default();
        for (forward, back) in boot.into_iter().chain(now) {
            verbs.forward.push(forward.to_owned());
            verbs.back.push(back.to_owned());
        }
        if verbs.forward.is_empty() {
            return Ok(Finding::settled(format!("{} is already in the desired state", self.name)));
        }
        if starts(&verbs.back) && !(has(&["ActiveState=active"]) && has(&["NRestarts=0"])) {
            verbs.was_failing = cx.inspect(one_liner!(r#"unit_stays_up "$UNIT""#, UNIT = self.name)).await?.rc != 0;
        }
        Ok(Finding::Needed(Change::new(format!("{} {}", verbs.forward.join(" and "), self.name)), verbs))
    }

    async fn apply(&self, cx: &Writer<'_>, verbs: &Verbs) -> Result<Output> {
        let script = script!(
            "scripts/change-unit.sh",
            UNIT = self.name,
            VERBS = verbs.forward.join(" "),
            NO_BLOCK = self.no_block,
            MUST_RUN = starts(&verbs.forward) && !self.no_block
        );
        self.run(cx, script, &verbs.forward).await
    }
}

impl Reversible for Unit {
    async fn undo(&self, cx: &Writer<'_>, verbs: &Verbs) -> Result<Output> {
        let script = script!("scripts/undo-unit.sh", UNIT = self.name, VERBS = verbs.back.join(" "));
        let output = self.run(cx, script, &verbs.back).await?;
        Ok(if starts(&verbs.back) && !verbs.was_failing { output.awaiting_check() } else { output })
    }

    async fn verify_undo(&self, cx: &Writer<'_>, _: &Verbs, host_changed_since: bool) -> Result<Output> {
        let verb = if host_changed_since { "restart" } else { "start" };
        cx.change(
            &format!("systemctl {verb} {}", self.name),
            script!("scripts/start-unit-again.sh", UNIT = self.name, VERB = verb),
        )
        .await?;
        Ok(Output::new(format!("{} is running again", self.name)))
    }
}
