//! A machine's ports, clock and units.

use super::{CheckResult, Remedy, identity};
use crate::decide::rke2::Rke2;
use crate::decide::rke2::machine::{Machine, Unit, UnitState};
use crate::decide::rke2::rancher::Answer;
use crate::formats::address::{Address, Reach};
use crate::layout::rke2::{AGENT, DATABASE_DIR, SERVER, SYSTEM_AGENT};
use crate::model::duration::HumanDuration;
use crate::model::fault::Fault;
use crate::model::name::HostName;

const MOST_SECONDS_OFF: f64 = 60.0;

pub fn ports(rke2: &Rke2) -> Vec<CheckResult> {
    // That is told as a stopped unit.
    let is_stopped = |to: &Address| {
        let mut units = rke2
            .machines
            .values()
            .filter(|server| server.addresses.contains(&to.host))
            .flat_map(|server| &server.units);
        units.any(|unit| unit.name != SYSTEM_AGENT && unit.state != UnitState::Running)
    };
    let mut results = Vec::new();
    for (host, machine) in rke2.machines.iter().filter(|(_, machine)| !rke2.has_joined(machine)) {
        if machine.ports.is_empty() && !machine.is_server() {
            results.push(CheckResult::blind(
                Some(host),
                &Fault::new(format!("cannot tell which server {host} would join")),
            ));
        }
        for (to, reach) in machine.ports.iter().filter(|(to, _)| !is_stopped(to)) {
            let how = match reach {
                Ok(Reach::Open) => continue,
                Ok(Reach::Closed) => "is refused",
                Ok(Reach::Silent) => "gets no answer",
                Err(fault) => {
                    results.push(CheckResult::blind(Some(host), fault));
                    continue;
                }
            };
            let advice = format!(
                "open TCP {} from {host} to {} in every firewall between them, firewalld included",
                to.port, to.host
            );
            results.push(CheckResult::for_a_person(
                Some(host),
                format!("A connection from {host} to {to} {how}."),
                advice,
            ));
        }
    }
    results
}

/// The clock to go by: Rancher's, else a server's. Ours may be the wrong one.
fn reference(rke2: &Rke2) -> Option<(&'static str, f64)> {
    let of_rancher = rke2.machines.values().find_map(|machine| match machine.answer {
        Some(Ok(Answer::Pong { clock_offset, .. })) => clock_offset,
        _ => None,
    });
    let of_server = || {
        rke2.machines.values().find(|machine| machine.is_server()).map(|server| ("the server's", server.clock_offset))
    };
    of_rancher.map(|offset| ("Rancher's", offset)).or_else(of_server)
}

pub fn skew(rke2: &Rke2, machine: &Machine) -> Option<String> {
    let (whose, offset) = reference(rke2)?;
    let ahead = machine.clock_offset - offset;
    let direction = if ahead > 0.0 { "ahead of" } else { "behind" };
    (ahead.abs() > MOST_SECONDS_OFF)
        .then(|| format!("{} {direction} {whose}", HumanDuration::seconds(ahead.abs() as u64)))
}

pub fn clock(rke2: &Rke2) -> Vec<CheckResult> {
    let result = |(host, machine): (&HostName, &Machine)| {
        let evidence =
            format!("The clock of {host} is {}, so new certificates may not be valid there.", skew(rke2, machine)?);
        Some(CheckResult::for_a_person(
            Some(host),
            evidence,
            "correct whichever clock is wrong: `timedatectl set-ntp true`, or `chronyc makestep`",
        ))
    };
    let blind = reference(rke2)
        .is_none()
        .then(|| CheckResult::blind(None, &Fault::new("cannot read the time from Rancher or from any RKE2 server")));
    rke2.machines.iter().filter_map(result).chain(blind).collect()
}

fn before_starting(rke2: &Rke2, unit: &str) -> String {
    match rke2.machines.iter().find(|(_, machine)| machine.has_reset_flag) {
        Some((host, _)) => format!(
            "etcd was reset or restored on {host}, which has server/db/reset-flag. Finish that restore: start {SERVER} \
             on {host} first, and on each other server only after renaming its {DATABASE_DIR}"
        ),
        None => format!(
            "make sure that nobody stopped it for an etcd restore, as starting it then splits the cluster; \
             if nobody did, run `systemctl start {unit}` there"
        ),
    }
}

fn remedy(rke2: &Rke2, machine: &Machine, unit: &Unit) -> Option<(&'static str, Remedy)> {
    let name = unit.name;
    let person = |advice: String| Remedy::Person(advice);
    let if_meant = |verbs: &str| {
        person(format!("somebody turned the unit off; if it should be running, run `systemctl {verbs} {name}`"))
    };
    let is_being_restored = rke2.machines.values().any(|machine| machine.has_reset_flag);
    Some(match unit.state {
        UnitState::Running => return None,
        UnitState::Crashing => {
            ("keeps failing", person(format!("fix the causes above, if any, or read `journalctl -u {name}`")))
        }
        UnitState::Missing => {
            ("is not installed", person(format!("read `journalctl -u {SYSTEM_AGENT}`, or register the machine again")))
        }
        UnitState::Masked => ("is masked", if_meant("unmask")),
        // It may be fenced, with etcd data that must not come back.
        UnitState::Stopped if machine.is_server() && !unit.is_enabled && !is_being_restored => {
            ("is stopped and disabled", if_meant("enable --now"))
        }
        // A restore begins by stopping every server, and old members that start again form a quorum of their own.
        // The system agent could start one too, with its next plan.
        UnitState::Stopped if machine.units.iter().any(|unit| unit.name == SERVER) => {
            ("is stopped", person(before_starting(rke2, name)))
        }
        UnitState::Stopped if identity::is_mistakable(rke2, machine) => {
            ("is stopped", person("leave it stopped until the machine has a unique name and cattle-id".to_owned()))
        }
        UnitState::Stopped => ("is stopped", Remedy::Start { unit: name }),
    })
}

pub fn units(rke2: &Rke2) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for (host, machine) in &rke2.machines {
        if machine.units.is_empty() && machine.cattle_id.is_none() {
            let why = Fault::new(format!("neither {SERVER} nor {AGENT} is enabled on {host}, or has run there"));
            results.push(CheckResult::blind(Some(host), &why));
        }
        for (unit, (state, remedy)) in
            machine.units.iter().filter_map(|unit| Some((unit, remedy(rke2, machine, unit)?)))
        {
            let mut evidence = format!("{} on {host} {state}.", unit.name);
            if unit.state == UnitState::Crashing {
                evidence += &format!("\n{}", unit.last_error);
            }
            results.push(CheckResult(Some(host.clone()), Ok((evidence, remedy))));
        }
    }
    results
}
