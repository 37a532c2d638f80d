//! A runbook's own advice for a run that is abandoned.

use super::params::Params;
use crate::journal::state::RunState;
use crate::model::to_value;
use crate::model::traced::Traced;
use crate::spec::Runbook;

/// What its template sees beside the parameters.
pub const NAMES: [&str; 2] = ["apply", "finished"];

/// `apply` is the command that starts the runbook again, without its parameters.
pub fn if_abandoned(runbook: &Runbook, params: &Params, state: &RunState, apply: &str) -> Option<String> {
    let finished: Vec<&String> = state.steps.keys().filter(|step| state.is_finished(step)).collect();
    let own = NAMES.into_iter().zip([apply.into(), to_value(finished)]).map(|(name, it)| (name.to_owned(), it.into()));
    let scope: Traced = params.clone().into_iter().chain(own).collect();
    let scope = super::vars::scope(&runbook.vars, scope.context(), None);
    let advice = super::resolve::text(runbook.if_abandoned.as_ref()?, &scope);
    Some(advice.unwrap_or_else(|fault| fault.to_string()).trim().to_owned())
}
