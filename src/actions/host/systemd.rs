//! `systemd.unit`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use crate::actions::context::{Reader, Writer, require};
use crate::actions::{Action, Reversible};
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};

/// Starts, stops, restarts, enables or disables a unit.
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
}

impl Unit {
    async fn run(&self, cx: &Writer<'_>, verbs: &[String], no_block: bool) -> Result<Output> {
        let command = cx.script(
            r#"for verb in $verbs; do systemctl $no_block "$verb" -- "$unit"; done"#,
            &[
                ("verbs", &verbs.join(" ")),
                ("unit", &self.name),
                ("no_block", if no_block { "--no-block" } else { "" }),
            ],
        );
        let done = format!("systemctl {} {}", verbs.join(" and "), self.name);
        cx.change(&done, command).await.map(|_| Output::new(done))
    }
}

impl Action for Unit {
    type Memo = Verbs;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Verbs>> {
        let look = cx.script(
            r#"systemctl show -p LoadState -p ActiveState -p UnitFileState -- "$unit""#,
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
        Ok(Finding::Needed(Change::new(format!("{} {}", verbs.forward.join(" and "), self.name)), verbs))
    }

    async fn apply(&self, cx: &Writer<'_>, verbs: &Verbs) -> Result<Output> {
        self.run(cx, &verbs.forward, self.no_block).await
    }
}

impl Reversible for Unit {
    async fn undo(&self, cx: &Writer<'_>, verbs: &Verbs) -> Result<Output> {
        self.run(cx, &verbs.back, false).await
    }
}
