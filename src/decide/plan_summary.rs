//! What a plan will do to the cluster: it plays the steps' impacts on the cluster as it is now.

use std::collections::BTreeSet;

use super::overview::Overview;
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
    /// The API server that is the endpoint restarts or stops, while others serve.
    OfEndpoint(StepNumber, String),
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
    for (step, number) in plan.numbered_steps().zip(1..) {
        for task in step.tasks.iter().filter(|task| task.may_run()) {
            has_impact |= !matches!(task.impact, Impact::Unknown | Impact::None);
            projection.play(plan, step, number, task);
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
        let is_api_up = cluster.version.is_some();
        let running = cluster.control_planes.iter().filter(|host| is_api_up && !cluster.unreachable.contains(host));
        let serving: BTreeSet<String> = running.map(ToString::to_string).collect();
        let voters = cluster.members.iter().filter(|member| !member.learner);
        let summary = PlanSummary {
            members: Some(voters.clone().map(|member| member.label().to_owned()).collect()),
            undisturbed: serving.clone(),
            outages: if is_api_up { Vec::new() } else { vec![Outage::Stopped { from: None, until: None }] },
            ..PlanSummary::default()
        };
        let down = voters.filter(|member| !member.healthy).map(|member| member.label().to_owned()).collect();
        Self { cluster, serving, down, summary }
    }

    fn play(&mut self, plan: &Plan, step: &PlannedStep, number: StepNumber, task: &PlannedTask) {
        let host = task.host.clone().unwrap_or_default();

        match &task.impact {
            Impact::None | Impact::ChoosesData => {}
            Impact::Unknown => self.note_unknown(number),
            Impact::SetsEndpoint(to) if Some(to) == self.endpoint() => {}
            Impact::SetsEndpoint(to) => self.summary.endpoint = Some((number, to.clone())),
            Impact::EvictsPods(None) => self.summary.evictions.push((host, None)),
            Impact::EvictsPods(Some(it)) => self.summary.evictions.push((it.node.clone(), Some(it.pods))),
            Impact::ChangesMembers => self.change_members(number, task),
            // What follows depends on the host.
            _ if task.host.is_none() => self.note_unknown(number),
            Impact::RestoresEtcd => {
                self.serving.clone().into_iter().for_each(|other| self.stop_api_server(number, other));
                self.summary.members = Some(vec![host]);
                self.summary.voters.push((number, 1));
                self.down.clear();
            }
            Impact::JoinsControlPlane => {
                // With external etcd, it gets no member.
                if task.change().is_none_or(|change| change.voters.is_some()) {
                    self.change_members(number, task);
                }
                self.serving.insert(host);
            }
            Impact::RestartsApiServer => self.restart_api_server(number, host, plan.hosts_at_once(step)),
            Impact::PausesEtcd => self.pause_member(number, &host, plan.hosts_at_once(step)),
            Impact::RestartsControlPlane => {
                self.pause_member(number, &host, plan.hosts_at_once(step));
                self.restart_api_server(number, host, plan.hosts_at_once(step));
            }
            Impact::StopsApiServer => self.stop_api_server(number, host),
            Impact::StartsApiServer => {
                if let Some(Outage::Stopped { until, .. }) = self.summary.outages.last_mut() {
                    until.get_or_insert(number);
                }
                self.serving.insert(host);
            }
        }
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
        let address = self.cluster.hosts.get(host).and_then(|host| host.api.as_ref());
        address.is_some() && address == self.endpoint()
    }

    fn change_members(&mut self, number: StepNumber, task: &PlannedTask) {
        let (Some(voters), Some(host)) = (task.change().and_then(|change| change.voters), &task.host) else {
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
        let members = self.summary.members.as_deref().unwrap_or_default();
        let answering = members.len().saturating_sub(self.down.len()).saturating_sub(at_once);
        if !self.serving.is_empty() && members.contains(host) && answering < quorum(members.len()) {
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
            self.summary.outages.retain(|outage| !matches!(outage, Outage::OfEndpoint(at, _) if *at == number));
            self.summary.outages.push(Outage::Stopped { from: Some(number), until: None });
        } else if self.is_endpoint(&host) {
            self.summary.outages.push(Outage::OfEndpoint(number, host));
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
        PlannedStep { id, name, action, effect: Effect::Reversible, needs: Vec::new(), serial, tasks }
    }

    fn summary(hosts: &str, steps: Vec<PlannedStep>) -> PlanSummary {
        of(&Plan { steps, ..Plan::default() }, &cluster(hosts)).unwrap()
    }

    #[test]
    fn a_replacement_moves_the_endpoint_first_and_leaves_the_api_up() {
        let steps = vec![
            step(Impact::SetsEndpoint("b:6443".into()), "b", None, None),
            step(Impact::ChangesMembers, "a", None, Some((3, 2))),
            step(Impact::StopsApiServer, "a", None, None),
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
            step(Impact::StopsApiServer, "a b c", None, None),
            step(Impact::RestoresEtcd, "b", None, Some((3, 1))),
            step(Impact::StartsApiServer, "b", None, None),
            step(Impact::StartsApiServer, "a c", None, None),
        ];
        let summary = summary("a b c", steps);
        assert_eq!(summary.outages, [Outage::Stopped { from: Some(1), until: Some(3) }]);
        assert_eq!(summary.members.unwrap(), ["b"]);
    }

    #[test]
    fn commands_are_named_as_unknown_and_alone_give_no_summary() {
        let command = step(Impact::Unknown, "a b", None, None);
        assert_eq!(of(&Plan { steps: vec![command.clone()], ..Plan::default() }, &cluster("a")), None);
        assert_eq!(summary("a", vec![step(Impact::EvictsPods(None), "a", None, None), command]).unknown, [2]);
    }
}
