//! Whether Rancher is where the agents look for it, with the CA that they expect.

use super::{CheckResult, machines};
use crate::decide::rke2::Rke2;
use crate::decide::rke2::machine::Registration;
use crate::decide::rke2::rancher::Answer;
use crate::model::fault::Fault;

pub fn server_url(rke2: &Rke2) -> Vec<CheckResult> {
    let mut results = Vec::new();
    if let (Ok(Some(agent)), Some((host, answer))) = (&rke2.agent, &rke2.agents_rancher) {
        results.extend(match answer {
            Ok(Answer::Silence(said)) => Some(CheckResult::for_a_person(
                None,
                format!(
                    "The cluster agent's CATTLE_SERVER is {}. From {host}, a request to /ping fails: {said}",
                    agent.server.as_deref().unwrap_or_default()
                ),
                "make that address reachable from the nodes, or correct server-url in Rancher's settings and set \
                 CATTLE_SERVER to match",
            )),
            Err(fault) => Some(CheckResult::blind(None, fault)),
            Ok(Answer::Pong { .. }) => None,
        });
    }
    for (host, machine) in &rke2.machines {
        results.extend(match (&machine.registration, &machine.answer) {
            (Some(Registration { url, .. }), Some(Ok(Answer::Silence(said)))) => Some(CheckResult::for_a_person(
                Some(host),
                format!("The system agent on {host} connects to Rancher at {url}. From there, a request to /ping \
                    fails: {said}"),
                format!("let {host} reach that address, or correct server-url in Rancher and run the registration \
                    command on {host} again"),
            )),
            (_, Some(Err(fault))) => Some(CheckResult::blind(Some(host), fault)),
            (None, _) if machine.plan.is_none() && !rke2.has_joined(machine) && machine.cattle_id.is_some() => Some(CheckResult::for_a_person(
                Some(host),
                format!("{host} has a cattle-id and no connection file: its \
                         registration never got an answer from Rancher."),
                "run the registration command on it again, and check its output for errors about the server URL and \
                 --ca-checksum",
            )),
            _ => None,
        });
    }
    results
}

pub fn ca_checksum(rke2: &Rke2) -> Vec<CheckResult> {
    let unanswered = Fault::new("Rancher's /cacerts does not answer");
    let mut results = Vec::from_iter(rke2.agent.as_ref().err().map(|fault| CheckResult::blind(None, fault)));
    if let Some(expected) = rke2.agent.iter().flatten().find_map(|agent| agent.checksum.as_ref()) {
        results.extend(match &rke2.agents_rancher {
            Some((_, Ok(Answer::Pong { checksum: Some(served), .. }))) => (served != expected).then(|| {
                CheckResult::for_a_person(
                    None,
                    format!(
                        "The cluster agent's CATTLE_CA_CHECKSUM is \
                         {expected}.\nRancher's /cacerts has the SHA-256 \
                         {served}."
                    ),
                    format!(
                        "if that really is Rancher's CA, run: kubectl -n cattle-system set env \
                         deploy/cattle-cluster-agent CATTLE_CA_CHECKSUM={served}"
                    ),
                )
            }),
            _ => Some(CheckResult::blind(None, &unanswered)),
        });
    }
    for (host, machine) in &rke2.machines {
        let system_cas = match machine.registration {
            Some(Registration { is_strict: true, .. }) => ", and CATTLE_AGENT_STRICT_VERIFY rules out its system CAs",
            _ => " or with its system CAs",
        };
        results.extend(match &machine.answer {
            None | Some(Ok(Answer::Pong { distrust: None, .. })) => None,
            Some(Ok(Answer::Pong { .. })) if machines::skew(rke2, machine).is_some() => Some(CheckResult::blind(
                Some(host),
                &Fault::new(format!("cannot check certificates because the clock of {host} is off")),
            )),
            Some(Ok(Answer::Pong { distrust: Some(said), checksum, .. })) => Some(CheckResult::for_a_person(
                Some(host),
                format!(
                    "{host} cannot verify Rancher's certificate with the CA it was registered with{system_cas}: {said}"
                ),
                format!(
                    "if Rancher's certificate is correct, run the registration command on {host} again with \
                     --ca-checksum {}",
                    checksum.as_deref().unwrap_or("SHA256")
                ),
            )),
            Some(_) => Some(CheckResult::blind(Some(host), &unanswered)),
        });
    }
    results
}
