//! API servers that are ready, and give different answers to the same request.

use std::collections::BTreeMap;

use crate::cluster::collect::api_answers::Answers;
use crate::decide::health::majority::Sides;
use crate::diagnose::{Condition, Finding};
use crate::formats::log::one_line;
use crate::model::name::HostName;
use crate::model::text;

/// A request, what must be the same in its answer, and the error in it.
type Request = (&'static str, fn(&Answers) -> String, fn(&Answers) -> Option<&String>);

const REQUESTS: [Request; 4] = [
    ("the UID of kube-system", |it| it.kube_system_uid.clone(), |_| None),
    ("the keys that verify service-account tokens", |it| it.token_keys.concat(), |_| None),
    ("a read of Secrets", |it| it.secret_read_error.is_some().to_string(), |it| it.secret_read_error.as_ref()),
    ("a dry-run write", |it| it.write_error.is_some().to_string(), |it| it.write_error.as_ref()),
];

pub fn check(answers: &BTreeMap<HostName, Answers>) -> Vec<Finding> {
    let difference = |(request, answer, error): Request| {
        let values: Vec<_> = answers.iter().map(|(host, answers)| (host, answer(answers))).collect();
        let sides = Sides::of(&values, String::eq)?;
        let mut evidence = format!(
            "For {request}, the answer of {} is not that of {}.",
            text::list(&sides.others),
            text::list(&sides.most)
        );
        let failed = answers.iter().find_map(|(host, answers)| Some((host, error(answers)?)));
        evidence.extend(failed.map(|(host, message)| format!("\nOn {host}: {}", one_line(message))));
        let advice = "compare their manifests and the files that those name. If they are equal, one server still uses \
                      old files; restart it there:\n  sudo pkill -x kube-apiserver";
        Some(Finding { hosts: sides.others, ..Finding::advise(Condition::ApiServersDiffer, evidence, advice) })
    };
    let mut findings: Vec<Finding> = REQUESTS.into_iter().filter_map(difference).collect();
    let errors: Option<Vec<&String>> = answers.values().map(|answers| answers.secret_read_error.as_ref()).collect();
    findings.extend(errors.unwrap_or_default().first().map(|message| {
        let advice = "check that the encryption configuration still has every key that was ever used";
        Finding::advise(Condition::ApiDown, format!("No API server can read Secrets: {}", one_line(message)), advice)
    }));
    findings
}
