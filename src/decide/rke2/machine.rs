//! One machine of a Rancher custom cluster.

use super::rancher::Answer;
use crate::formats::address::{Address, Reach, is_loopback};
use crate::formats::kubeconfig::Kubeconfig;
use crate::formats::sections::Sections;
use crate::layout::rke2::{AGENT, PLAN, SERVER, SYSTEM_AGENT};
use crate::model::fault::Result;
use crate::model::name::NodeName;
use crate::model::{Fields, Value, secrets, yaml};

#[derive(Clone, Default)]
pub struct Machine {
    pub node_name: NodeName,
    pub addresses: Vec<String>,
    pub cattle_id: Option<String>,
    pub registration: Option<Registration>,
    /// `None` until Rancher has sent one, or RKE2 has been set up without Rancher.
    pub plan: Option<Plan>,
    pub password: Option<String>,
    /// RKE2 leaves this mark from a cluster reset or a restore until the server's next start.
    pub has_reset_flag: bool,
    /// The system agent, and the RKE2 unit that its plan calls for.
    pub units: Vec<Unit>,
    /// How many seconds its clock is ahead of this machine's.
    pub clock_offset: f64,
    /// Of its own Rancher.
    pub answer: Option<Result<Answer>>,
    /// The servers' ports that it must reach to join. Tried only while it has not.
    pub ports: Vec<(Address, Result<Reach>)>,
}

/// Where the system agent looks for Rancher, and what it trusts there.
#[derive(Clone, Debug, Default)]
pub struct Registration {
    pub url: String,
    pub ca: String,
    /// Whether it trusts only that CA, and not the system's.
    pub is_strict: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub is_etcd: bool,
    pub is_control_plane: bool,
    /// The supervisor that it joins; the first server has none.
    pub server: Option<Address>,
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub name: &'static str,
    pub state: UnitState,
    pub is_enabled: bool,
    pub last_error: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitState {
    Running,
    Stopped,
    Crashing,
    Masked,
    Missing,
}

impl Unit {
    fn new(name: &'static str, shown: &str, log: &str) -> Self {
        let has = |line: &str| shown.lines().any(|other| other == line);
        let state = match () {
            () if has("SubState=auto-restart") => UnitState::Crashing,
            () if !has("ActiveState=inactive") && !has("ActiveState=failed") => UnitState::Running,
            () if has("LoadState=masked") => UnitState::Masked,
            () if has("LoadState=not-found") => UnitState::Missing,
            () => UnitState::Stopped,
        };
        let last_error = log.lines().rfind(|line| line.contains("level=fatal")).unwrap_or_default().to_owned();
        Self { name, state, is_enabled: has("UnitFileState=enabled"), last_error }
    }
}

/// The RKE2 unit of a machine that has no settings from Rancher. Both units are installed on every machine.
/// In doubt it is the server's, which is never started for the operator.
fn unit_in_use(sections: &Sections) -> Option<&'static str> {
    let units = [SERVER, AGENT].map(|name| Unit::new(name, sections.text(name), ""));
    // A machine that waits for Rancher may have data from an earlier cluster.
    let has_run = |unit: &Unit| !sections.has("cattle-id") && sections.text("has-run-as") == unit.name;
    let running = units.iter().find(|unit| matches!(unit.state, UnitState::Running | UnitState::Crashing));
    running.or(units.iter().find(|unit| unit.is_enabled || has_run(unit))).map(|unit| unit.name)
}

impl Machine {
    /// `now` is this machine's clock, in seconds since 1970.
    pub fn parse(sections: &Sections, now: f64) -> Self {
        let text = |name: &str| sections.text(name);
        let word = |name: &str| Some(text(name).to_owned()).filter(|word| !word.is_empty());
        let parsed = |text: &str| yaml::parse("", text).map(|root| root.value()).unwrap_or_default();
        // config.yaml sorts before the directory, and the last value wins.
        let files = sections.iter().filter(|(name, _)| name.starts_with('/'));
        let config: Value =
            files.filter_map(|(_, text)| parsed(text).as_object().cloned()).flatten().collect::<Fields>().into();
        let agent = Kubeconfig::parse(parsed(text("connection"))["kubeConfig"].as_str().unwrap_or_default());
        for secret in [&config["token"], &config["agent-token"], &text("password").into()] {
            secrets::remember_value(secret);
        }
        // Rancher gives servers the token that they are to ask of agents.
        let planned_unit = if config["agent-token"].is_null() { AGENT } else { SERVER };
        let own_unit = if sections.has(PLAN) { Some(planned_unit) } else { unit_in_use(sections) };
        let is_server = own_unit == Some(SERVER);
        let plan = own_unit.map(|_| Plan {
            is_etcd: is_server && config["disable-etcd"] != true,
            is_control_plane: is_server && config["disable-apiserver"] != true,
            server: config["server"].as_str().and_then(|url| Address::parse(url).ok()),
        });
        let is_strict = text("strict-verify").eq_ignore_ascii_case("true");
        let units = sections.has("connection").then_some(SYSTEM_AGENT).into_iter().chain(own_unit);
        let suffix = word("node-id").filter(|_| config["with-node-id"] == true).map(|id| format!("-{id}"));
        let name = config["node-name"].as_str().unwrap_or(text("hostname"));
        Self {
            node_name: NodeName::new(name.to_lowercase() + &suffix.unwrap_or_default()),
            addresses: text("addresses").lines().filter(|address| !is_loopback(address)).map(str::to_owned).collect(),
            cattle_id: word("cattle-id"),
            registration: agent.server().map(|url| Registration { url: url.to_owned(), ca: agent.ca(), is_strict }),
            plan,
            password: word("password"),
            has_reset_flag: sections.has("reset-flag"),
            units: units.map(|unit| Unit::new(unit, text(unit), text(&format!("{unit}-log")))).collect(),
            clock_offset: text("clock").parse::<i64>().map_or(0.0, |clock| clock as f64 - now),
            ..Self::default()
        }
    }

    pub fn is_server(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.is_etcd || plan.is_control_plane)
    }
}
