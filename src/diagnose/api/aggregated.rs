//! Aggregated APIs that nothing serves.

use crate::diagnose::{Condition, Finding};
use crate::formats::log::one_line;
use crate::model::Value;
use crate::model::shell::quote;

pub fn check(api_services: &[Value]) -> Vec<Finding> {
    api_services.iter().filter_map(finding).collect()
}

fn finding(api_service: &Value) -> Option<Finding> {
    let service = &api_service["spec"]["service"];
    let backend = format!("{}/{}", service["namespace"].as_str()?, service["name"].as_str()?);
    let name = api_service["metadata"]["name"].as_str()?;
    let mut conditions = api_service["status"]["conditions"].as_array()?.iter();
    let unavailable = conditions.find(|it| it["type"] == "Available" && it["status"] != "True")?;
    let evidence = format!(
        "The APIService {name} is not available: {}.\nUntil it is, discovery fails and no namespace can be deleted.",
        one_line(unavailable["message"].as_str().unwrap_or_default())
    );
    let advice = format!(
        "bring the pods of the Service {backend} back. If they are uninstalled, run:\n  kubectl delete apiservice {}",
        quote(name)
    );
    Some(Finding::advise(Condition::ApiServiceDown, evidence, advice))
}
