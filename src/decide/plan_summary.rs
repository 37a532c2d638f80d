//! What a plan will do to the cluster: it plays the steps' impacts on the cluster as it is now.

use std::collections::BTreeSet;

use super::overview::Overview;
use crate::formats::address::Address;
use crate::model::impact::Impact;
use crate::model::plan::{Forecast, Plan, PlannedStep, PlannedTask};
use crate::model::work::quorum;

/// A step's number in the plan.
pub type StepNumber = usize;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct PlanSummary {
    pub data: Option<String>,
    /// The hosts of etcd's voters after the run. `None` if that is decided at run time.
    pub members: Option<Vec<String>>,
    /// The number of voters after each step that changes it.
    pub voters: Vec<(StepNumber, usize)>,
    pub endpoint: Option<(StepNumber, String)>,
    /// How many pods leave each host. `None` if that is decided at run time.
    pub evictions: Vec<(String, Option<usize>)>,
    pub deletions: Vec<StepNumber>,
    pub outages: Vec<Outage>,
    /// The hosts whose API servers restart while another serves.
    pub restarted: BTreeSet<String>,
    /// The hosts whose API servers no step stops or restarts.
    pub undisturbed: BTreeSet<String>,
    /// The hosts whose API servers run afterwards.
    pub serving: BTreeSet<String>,
    /// The steps of which all this says nothing.
    pub unknown: Vec<StepNumber>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outage {
    /// No API server runs. `from` is `None` if that is so already.
    Stopped { from: Option<StepNumber>, until: Option<StepNumber> },
    /// Every API server restarts at once, or etcd loses its quorum meanwhile.
    During(StepNumber),
    /// The API server that is the endpoint restarts, while others serve.
    OfEndpoint(StepNumber, String),
    /// It stops, while others serve.
    EndpointStopped { host: String, from: StepNumber, until: Option<StepNumber> },
}

/// The cluster between two steps.
struct Projection<'a> {
    cluster: &'a Overview,
    serving: BTreeSet<String>,
    /// The hosts of the voters that do not answer.
    down: BTreeSet<String>,
    summary: PlanSummary,
}

/// `None` if no step has a known impact on the cluster.
pub fn of(plan: &Plan, cluster: &Overview) -> Option<PlanSummary> {
    let mut projection = Projection::new(cluster);
    let mut has_impact = false;
    let mut last_disruption: Option<&PlannedStep> = None;
    for (step, number) in plan.numbered_steps().zip(1..) {
        for task in step.tasks.iter().filter(|task| task.may_run()) {
            has_impact |= !matches!(task.impact, Impact::Unknown | Impact::None);
            projection.play(plan, step, number, task);
        }
        // The projection takes one step after another, which says nothing of two that run side by side.
        if step.tasks.iter().any(|task| task.may_run() && projection.is_disrupted_by(task)) {
            if last_disruption.is_some_and(|earlier| !plan.comes_after(step, earlier)) {
                projection.note_unknown(number);
                projection.summary.undisturbed.clear();
                projection.summary.restarted.clear();
            }
            last_disruption = Some(step);
        }
    }
    let tasks = plan.steps.iter().flat_map(|step| &step.tasks);
    projection.summary.data = tasks.filter(|task| task.impact == Impact::ChoosesData).find_map(|task| {
        if let Forecast::Unchanged(output) = &task.forecast { Some(output.summary.clone()) } else { None }
    });
    has_impact.then_some(PlanSummary { serving: projection.serving, ..projection.summary })
}

impl<'a> Projection<'a> {
    fn new(cluster: &'a Overview) -> Self {
        let is_api_up = cluster.has_api();
        let voters = cluster.members.iter().filter(|member| !member.learner);
        let down: BTreeSet<String> = voters.clone().filter(|it| !it.healthy).map(|it| it.label().to_owned()).collect();
        // kubeadm's API server asks only its own host's member.
        let running = cluster.control_planes.iter().filter(|host| is_api_up && !cluster.unreachable.contains(host));
        let serving: BTreeSet<String> = running.map(ToString::to_string).filter(|host| !down.contains(host)).collect();
        let summary = PlanSummary {
            members: Some(voters.clone().map(|member| member.label().to_owned()).collect()),
            undisturbed: serving.clone(),
            outages: if is_api_up { Vec::new() } else { vec![Outage::Stopped { from: None, until: None }] },
            ..PlanSummary::default()
        };

        Self { cluster, serving, down, summary }
    }

    fn play(&mut self, plan: &Plan, step: &PlannedStep, number: StepNumber, task: &PlannedTask) {
        let host = task.host.clone().unwrap_or_default();

        match &task.impact {
            Impact::None | Impact::ChoosesData => {}
            Impact::Unknown => self.note_unknown(number),
            Impact::SetsEndpoint(to) if Some(to) == self.endpoint() => {}
            Impact::SetsEndpoint(to) => {
                self.summary.endpoint = Some((number, to.clone()));
                self.end_endpoint_outage(number);
            }
            Impact::DeletesPods if self.summary.deletions.last() == Some(&number) => {}
            Impact::DeletesPods => self.summary.deletions.push(number),
            Impact::EvictsPods(None) => self.summary.evictions.push((host, None)),
            Impact::EvictsPods(Some(it)) => self.summary.evictions.push((it.node.clone(), Some(it.pods))),
            Impact::AddsMember => self.change_members(number, task, &host),
            Impact::RemovesMember(host) => self.change_members(number, task, host),
            // What follows depends on the host.
            _ if task.host.is_none() => self.note_unknown(number),
            Impact::RestoresEtcd => {
                self.stop_all_api_servers(number);
                self.summary.members = Some(vec![host]);
                self.summary.voters.push((number, 1));
                self.down.clear();
            }
            Impact::JoinsControlPlane => {
                // With external etcd, it gets no member.
                if task.change().is_none_or(|change| change.voters.is_some()) {
                    self.change_members(number, task, &host);
                }
                self.serving.insert(host);
            }
            Impact::RestartsApiServer => self.restart_api_server(number, host, plan.hosts_at_once(step)),
            Impact::PausesEtcd => self.pause_member(number, &host, plan.hosts_at_once(step)),
            Impact::RestartsControlPlane => {
                self.pause_member(number, &host, plan.hosts_at_once(step));
                self.restart_api_server(number, host, plan.hosts_at_once(step));
            }
            Impact::StopsControlPlane => self.stop_control_plane(number, host),
            Impact::StartsControlPlane => self.start_control_plane(number, host),
        }
    }

    fn is_disrupted_by(&self, task: &PlannedTask) -> bool {
        let is_control_host = |host: &String| self.is_member(host) || self.serving.contains(host);
        let interrupts =
            matches!(task.impact, Impact::RestartsApiServer | Impact::PausesEtcd | Impact::RestartsControlPlane);
        interrupts && task.host.as_ref().is_some_and(is_control_host)
    }

    fn note_unknown(&mut self, number: StepNumber) {
        if self.summary.unknown.last() != Some(&number) {
            self.summary.unknown.push(number);
        }
    }

    fn endpoint(&self) -> Option<&String> {
        self.summary.endpoint.as_ref().map(|(_, address)| address).or(self.cluster.endpoint.as_ref())
    }

    fn is_endpoint(&self, host: &str) -> bool {
        let parse = |text: &String| Address::parse(text).ok();
        let (Some(seen), Some(endpoint)) = (self.cluster.hosts.get(host), self.endpoint().and_then(parse)) else {
            return false;
        };
        let Some(api) = seen.api.as_ref().and_then(parse) else { return false };
        let names = [Some(api.host.as_str()), Some(host), seen.node.as_deref()];
        endpoint.port == api.port && names.contains(&Some(endpoint.host.as_str()))
    }

    fn change_members(&mut self, number: StepNumber, task: &PlannedTask, host: &String) {
        let Some(voters) = task.change().and_then(|change| change.voters) else {
            self.summary.members = None;
            return;
        };
        let Some(members) = &mut self.summary.members else { return };
        if voters.after == voters.before {
            return;
        }
        members.retain(|member| member != host);
        self.down.remove(host);
        if voters.after > voters.before {
            members.push(host.clone());
        }
        self.summary.voters.retain(|(earlier, _)| *earlier != number);
        self.summary.voters.push((number, voters.after));
    }

    fn note_outage_during(&mut self, number: StepNumber) {
        self.summary.outages.retain(|outage| !matches!(outage, Outage::OfEndpoint(at, _) if *at == number));
        if !self.summary.outages.contains(&Outage::During(number)) {
            self.summary.outages.push(Outage::During(number));
        }
    }

    fn pause_member(&mut self, number: StepNumber, host: &String, at_once: usize) {
        if !self.serving.is_empty() && self.is_member(host) && !self.has_quorum_without(at_once) {
            self.note_outage_during(number);
        }
    }

    fn restart_api_server(&mut self, number: StepNumber, host: String, at_once: usize) {
        if !self.serving.contains(&host) {
            return;
        }
        self.summary.undisturbed.remove(&host);
        if at_once >= self.serving.len() || self.summary.outages.contains(&Outage::During(number)) {
            return self.note_outage_during(number);
        }
        if self.is_endpoint(&host) {
            self.summary.outages.push(Outage::OfEndpoint(number, host.clone()));
        }
        self.summary.restarted.insert(host);
    }

    fn stop_api_server(&mut self, number: StepNumber, host: String) {
        self.summary.undisturbed.remove(&host);
        if !self.serving.remove(&host) {
            return;
        }
        if self.serving.is_empty() {
            self.summary
                .outages
                .retain(|outage| !matches!(outage, Outage::EndpointStopped { from, .. } if *from == number));
            self.summary.outages.push(Outage::Stopped { from: Some(number), until: None });
        } else if self.is_endpoint(&host) {
            self.summary.outages.push(Outage::EndpointStopped { host, from: number, until: None });
        }
    }

    fn has_quorum_without(&self, more: usize) -> bool {
        let voters = self.summary.members.as_ref().map_or(0, Vec::len);
        voters.saturating_sub(self.down.len()).saturating_sub(more) >= quorum(voters)
    }

    fn is_member(&self, host: &String) -> bool {
        self.summary.members.as_ref().is_some_and(|members| members.contains(host))
    }

    fn stop_all_api_servers(&mut self, number: StepNumber) {
        self.serving.clone().into_iter().for_each(|host| self.stop_api_server(number, host));
    }

    fn stop_control_plane(&mut self, number: StepNumber, host: String) {
        if self.is_member(&host) && self.down.insert(host.clone()) && !self.has_quorum_without(0) {
            self.stop_all_api_servers(number);
        }
        self.stop_api_server(number, host);
    }

    fn start_control_plane(&mut self, number: StepNumber, host: String) {
        self.down.remove(&host);
        if self.is_endpoint(&host) {
            self.end_endpoint_outage(number);
        }
        if let Some(Outage::Stopped { until, .. }) = self.summary.outages.last_mut() {
            until.get_or_insert(number);
        }
        self.serving.insert(host);
    }

    fn end_endpoint_outage(&mut self, number: StepNumber) {
        for outage in &mut self.summary.outages {
            if let Outage::EndpointStopped { until, .. } = outage {
                until.get_or_insert(number);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::work::{Change, Effect, Voters};

    /// Stacked control-plane nodes, of which the first is the endpoint. A name that ends in `!` is dead.
    fn cluster(hosts: &str) -> Overview {
        let name = |host: &str| host.trim_end_matches('!').to_owned();
        let names: Vec<String> = hosts.split(' ').map(name).collect();
        let dead: Vec<String> = hosts.split(' ').filter(|host| host.ends_with('!')).map(name).collect();
        let member = |it| json!({"id": "1", "name": it, "host": it, "learner": false, "healthy": !dead.contains(it)});
        let host = |it: &String| (it.clone(), json!({"reachable": true, "joined": true, "api": format!("{it}:6443")}));
        let overview = json!({
            "version": "v1.34.0", "endpoint": format!("{}:6443", names[0]), "control_planes": names, "unreachable": dead,
            "members": names.iter().map(member).collect::<Vec<_>>(),
            "hosts": names.iter().map(host).collect::<serde_json::Map<_, _>>(),
        });
        serde_json::from_value(overview).unwrap()
    }

    fn step(impact: Impact, hosts: &str, serial: Option<usize>, voters: Option<(usize, usize)>) -> PlannedStep {
        let change = Change { voters: voters.map(|(before, after)| Voters { before, after }), ..Change::default() };
        let task = |host: &str| PlannedTask {
            impact: impact.clone(),
            ..PlannedTask::new(Some(host.to_owned()), Forecast::Change(change.clone()))
        };
        let tasks = hosts.split(' ').map(task).collect();
        let [id, name, action] = ["step"; 3].map(str::to_owned);
        PlannedStep {
            id,
            name,
            action,
            effect: Effect::Reversible,
            needs: Vec::new(),
            serial,
            stops_on_failure: false,
            tasks,
        }
    }

    fn summary(hosts: &str, steps: Vec<PlannedStep>) -> PlanSummary {
        of(&Plan { steps, ..Plan::default() }, &cluster(hosts)).unwrap()
    }

    #[test]
    fn a_replacement_moves_the_endpoint_first_and_leaves_the_api_up() {
        let steps = vec![
            step(Impact::SetsEndpoint("b:6443".into()), "b", None, None),
            step(Impact::RemovesMember("a".into()), "b", None, Some((3, 2))),
            step(Impact::StopsControlPlane, "a", None, None),
            step(Impact::JoinsControlPlane, "d", None, Some((2, 3))),
        ];
        let summary = summary("a b c", steps);
        assert_eq!(summary.members.unwrap(), ["b", "c", "d"]);
        assert_eq!(summary.voters, [(2, 2), (4, 3)]);
        assert_eq!(summary.endpoint, Some((1, "b:6443".into())));
        assert_eq!(summary.outages, []);
        assert_eq!(Vec::from_iter(summary.undisturbed), ["b", "c"]);
    }

    #[test]
    fn a_restart_is_an_outage_if_no_api_server_or_no_quorum_is_left() {
        for (hosts, impact, restarted, serial, outages) in [
            ("a b c", Impact::RestartsControlPlane, "b c", Some(1), vec![]),
            ("a b c", Impact::RestartsControlPlane, "a b", Some(1), vec![Outage::OfEndpoint(1, "a".into())]),
            ("a b c", Impact::RestartsControlPlane, "b c", None, vec![Outage::During(1)]),
            ("a b c!", Impact::RestartsControlPlane, "b", None, vec![Outage::During(1)]),
            ("a b c!", Impact::RestartsApiServer, "b", None, vec![]),
            ("a b", Impact::RestartsControlPlane, "b", None, vec![Outage::During(1)]),
            ("a", Impact::RestartsApiServer, "a", None, vec![Outage::During(1)]),
            ("a", Impact::PausesEtcd, "a", None, vec![Outage::During(1)]),
            ("a", Impact::RestartsControlPlane, "worker", None, vec![]),
        ] {
            let steps = vec![step(impact.clone(), restarted, serial, None)];
            assert_eq!(summary(hosts, steps).outages, outages, "{impact:?} of {restarted} among {hosts}");
        }
    }

    #[test]
    fn a_restore_stops_the_api_until_one_server_is_started() {
        let steps = vec![
            step(Impact::StopsControlPlane, "a b c", None, None),
            step(Impact::RestoresEtcd, "b", None, Some((3, 1))),
            step(Impact::StartsControlPlane, "b", None, None),
            step(Impact::StartsControlPlane, "a c", None, None),
        ];
        let summary = summary("a b c", steps);
        assert_eq!(summary.outages, [Outage::Stopped { from: Some(1), until: Some(3) }]);
        assert_eq!(summary.members.unwrap(), ["b"]);
    }

    #[test]
    fn stopping_members_stops_the_api_once_quorum_is_lost_and_a_stopped_endpoint_stays_down() {
        let stop = |hosts| summary("a b c", vec![step(Impact::StopsControlPlane, hosts, None, None)]).outages;
        assert_eq!(stop("b"), []);
        assert_eq!(stop("a"), [Outage::EndpointStopped { host: "a".into(), from: 1, until: None }]);
        assert_eq!(stop("b c"), [Outage::Stopped { from: Some(1), until: None }]);
    }

    #[test]
    fn nothing_is_promised_of_restarts_that_run_side_by_side() {
        let reboot = |host: &str, needs: &[&str]| PlannedStep {
            id: host.to_owned(),
            needs: needs.iter().map(ToString::to_string).collect(),
            ..step(Impact::RestartsControlPlane, host, None, None)
        };
        let in_turn = summary("a b c", vec![reboot("b", &[]), reboot("c", &["b"])]);
        assert_eq!((in_turn.unknown, in_turn.undisturbed.len()), (vec![], 1));
        let at_once = summary("a b c", vec![reboot("b", &[]), reboot("c", &[])]);
        assert_eq!((at_once.unknown, at_once.undisturbed.len()), (vec![2], 0));
    }

    #[test]
    fn commands_are_named_as_unknown_and_alone_give_no_summary() {
        let command = step(Impact::Unknown, "a b", None, None);
        assert_eq!(of(&Plan { steps: vec![command.clone()], ..Plan::default() }, &cluster("a")), None);
        assert_eq!(summary("a", vec![step(Impact::EvictsPods(None), "a", None, None), command]).unknown, [2]);
    }
}
