use super::{Check, Remedy};
use crate::decide::rke2::Rke2;
use crate::decide::rke2::cluster_agent::{ClusterAgent, Link};
use crate::decide::rke2::machine::{Machine, Plan, Unit, UnitState};
use crate::decide::rke2::rancher::Answer;
use crate::decide::scheduling::tests::object;
use crate::formats::address::{Address, Reach};
use crate::layout::rke2::SYSTEM_AGENT;

fn machine(name: &str, last: u8, plan: Plan) -> Machine {
    let unit = |name| Unit { name, state: UnitState::Running, is_enabled: true, last_error: String::new() };
    Machine {
        node_name: name.into(),
        addresses: vec![format!("10.0.0.{last}")],
        cattle_id: Some(name.to_owned()),
        registration: Some(Default::default()),
        units: vec![unit(SYSTEM_AGENT), unit(if plan.is_etcd { "rke2-server" } else { "rke2-agent" })],
        plan: Some(plan),
        answer: Some(Ok(Answer::Pong { checksum: None, distrust: None, clock_offset: Some(0.0) })),
        ports: vec![(Address::parse("10.0.0.1:9345").unwrap(), Ok(Reach::Open))],
        ..Machine::default()
    }
}

/// A server that has joined, and a worker that has not, for no reason.
fn remedies(stage: impl FnOnce(&mut Machine, &mut Machine)) -> Vec<(Check, bool)> {
    let mut server = machine("s", 1, Plan { is_etcd: true, is_control_plane: true, server: None });
    let mut worker = machine("w", 2, Plan::default());
    stage(&mut server, &mut worker);
    let node = "{metadata: {name: s}, status: {addresses: [{type: InternalIP, \
                address: 10.0.0.1}], conditions: [{type: Ready, status: 'True'}]}}";
    let rke2 = Rke2 {
        passwords: [("w".into(), Ok(worker.password.is_none()))].into(),
        machines: [("s".into(), server), ("w".into(), worker)].into(),
        unseen: Default::default(),
        nodes: Ok(vec![object(node)]),
        agent: Ok(Some(ClusterAgent { pods: vec![("p".to_owned(), Ok(Link::Connected))], ..ClusterAgent::default() })),
        agents_rancher: None,
    };
    rke2.check(Some("w")).causes.iter().map(|cause| (cause.check, !matches!(cause.remedy, Remedy::Person(_)))).collect()
}

#[test]
fn with_no_sign_there_is_no_cause() {
    assert_eq!(remedies(|_, _| {}), []);
}

#[test]
fn nothing_is_mended_for_a_machine_that_could_be_taken_for_another() {
    let stopped_and_rejected =
        |worker: &mut Machine| (worker.units[1].state, worker.password) = (UnitState::Stopped, Some("new".into()));
    assert_eq!(remedies(|_, worker| stopped_and_rejected(worker)), [(Check::NodePassword, true), (Check::Units, true)]);
    let namesake = remedies(|_, worker| {
        stopped_and_rejected(worker);
        worker.node_name = "s".into();
    });
    assert_eq!(namesake, [(Check::DuplicateName, false), (Check::Units, false)]);
}

#[test]
fn a_stopped_server_explains_its_port_and_is_left_to_a_person() {
    for is_enabled in [true, false] {
        let found = remedies(|server, worker| {
            (server.units[1].state, server.units[1].is_enabled) = (UnitState::Stopped, is_enabled);
            worker.ports[0].1 = Ok(Reach::Closed);
        });
        assert_eq!(found, [(Check::Units, false)]);
    }
    assert_eq!(remedies(|server, _| server.units[0].state = UnitState::Stopped), [(Check::Units, false)]);
}

#[test]
fn a_wrong_clock_is_not_blamed_on_the_ca() {
    let found = remedies(|_, worker| {
        worker.clock_offset = -9999.0;
        worker.answer =
            Some(Ok(Answer::Pong { checksum: None, distrust: Some("not yet valid".into()), clock_offset: Some(0.0) }));
    });
    assert_eq!(found, [(Check::Clock, false)]);
}
