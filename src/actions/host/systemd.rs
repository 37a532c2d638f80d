//! `systemd.unit`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use crate::actions::{Action, Reversible};
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};
use crate::operations::context::{Reader, Writer, require};
use crate::transport::host::Command;

const FUNCTIONS: &str = include_str!("scripts/unit.sh");
const RUN_VERBS: &str = r#"for verb in $verbs; do systemctl $no_block "$verb" -- "$unit"; done"#;
/// A unit that does not start may be waiting for an earlier change to be undone, so that is judged after the last undo.
const UNDO: &str = r#"for verb in $verbs; do systemctl "$verb" -- "$unit" || [ "$verb" = start ]; done"#;
const START_AGAIN: &str = r#"[ "$(unit_property NeedDaemonReload)" != yes ] || systemctl daemon-reload
systemctl reset-failed -- "$unit" 2> /dev/null || :
systemctl "$verb" -- "$unit" || :
require_unit_up"#;

/// Starts, stops, restarts, enables or disables a unit. A unit that is started must still be running a second later.
/// If a rollback also puts back earlier changes to the host, it then restarts the unit, which may have read them.
#[derive(Deserialize, JsonSchema)]
pub struct Unit {
    /// The unit.
    name: String,
    /// What it should be now.
    state: Option<State>,
    /// Whether it should start at boot.
    enabled: Option<bool>,
    /// Do not wait until it has started.
    #[serde(default)]
    no_block: bool,
}

/// The `systemctl` verbs that make the change, and those that take it back.
#[derive(Default, Serialize, Deserialize)]
pub struct Verbs {
    forward: Vec<String>,
    back: Vec<String>,
    /// It kept failing before the change, so the undo cannot require more of it.
    #[serde(default)]
    was_failing: bool,
}

impl Unit {
    fn command(&self, cx: &Reader<'_>, script: &str, variables: &[(&str, &str)]) -> Command {
        cx.script(&[FUNCTIONS, script].concat(), &[&[("unit", &*self.name)], variables].concat())
    }

    async fn run(&self, cx: &Writer<'_>, script: &str, verbs: &[String]) -> Result<Output> {
        let no_block = if self.no_block { "--no-block" } else { "" };
        let command = self.command(cx, script, &[("verbs", &verbs.join(" ")), ("no_block", no_block)]);
        let done = format!("systemctl {} {}", verbs.join(" and "), self.name);
        cx.change(&done, command).await.map(|_| Output::new(done))
    }
}

fn starts(verbs: &[String]) -> bool {
    verbs.iter().any(|verb| verb == "start" || verb == "restart")
}

impl Action for Unit {
    type Memo = Verbs;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Verbs>> {
        let look = cx.script(
            r#"systemctl show -p LoadState -p ActiveState -p UnitFileState -p NRestarts -- "$unit""#,
            &[("unit", &self.name)],
        );
        let shown = cx.host()?.probe(&look).await?.ok("systemctl show")?;
        let has = |lines: &[&str]| shown.lines().any(|line| lines.contains(&line));
        require(!has(&["LoadState=not-found"]), || format!("there is no unit `{}`", self.name))
            .map_err(|fault| fault.hint("check its name"))?;
        let (running, enabled) =
            (!has(&["ActiveState=inactive", "ActiveState=failed"]), has(&["UnitFileState=enabled"]));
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
            return Ok(Finding::settled(format!("{} is as wanted", self.name)));
        }
        if starts(&verbs.back) && !(has(&["ActiveState=active"]) && has(&["NRestarts=0"])) {
            verbs.was_failing = cx.host()?.probe(&self.command(cx, "unit_stays_up", &[])).await?.rc != 0;
        }
        Ok(Finding::Needed(Change::new(format!("{} {}", verbs.forward.join(" and "), self.name)), verbs))
    }

    async fn apply(&self, cx: &Writer<'_>, verbs: &Verbs) -> Result<Output> {
        let check = if starts(&verbs.forward) && !self.no_block { "\nrequire_unit_up" } else { "" };
        self.run(cx, &[RUN_VERBS, check].concat(), &verbs.forward).await
    }
}

impl Reversible for Unit {
    async fn undo(&self, cx: &Writer<'_>, verbs: &Verbs) -> Result<Output> {
        let output = self.run(cx, UNDO, &verbs.back).await?;
        Ok(if starts(&verbs.back) && !verbs.was_failing { output.awaiting_check() } else { output })
    }

    async fn verify_undo(&self, cx: &Writer<'_>, _: &Verbs, host_changed_since: bool) -> Result<Output> {
        let verb = if host_changed_since { "restart" } else { "start" };
        cx.change(&format!("systemctl {verb} {}", self.name), self.command(cx, START_AGAIN, &[("verb", verb)])).await?;
        Ok(Output::new(format!("{} is running again", self.name)))
    }
}
