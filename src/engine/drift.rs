//! A saved plan, and how the present differs from it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use crate::inventory::vault::PasswordFile;
use crate::journal::run_directory::write_private;
use crate::local::file::read_text;
use crate::model::digest::{random_word, sha256, slow_hash};
use crate::model::fault::{Fault, Result};
use crate::model::plan::{Forecast, Plan, PlannedStep, PlannedTask};
use crate::model::secrets::FreeText;
use crate::model::work::{Diff, Effect};
use crate::model::{Fields, Value, to_value};
use crate::transport::kubeconfig;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedPlan {
    pub format: u32,
    /// An absolute path, or a built-in runbook's name.
    pub runbook: String,
    /// Empty if there is only a kubeconfig.
    pub inventory: PathBuf,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_inventories: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vault_files: Vec<PasswordFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubeconfig: Option<kubeconfig::Source>,
    /// Without the secret ones.
    pub params: Fields,
    /// The hash of each file and host that the plan was made from, by description.
    pub inputs: BTreeMap<String, String>,
    pub plan: Plan,
    /// A slow, salted hash of what the plan masks, by parameter and step.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    hidden: BTreeMap<String, SaltedHash>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SaltedHash {
    salt: String,
    hash: String,
}

impl SaltedHash {
    fn of(hashes: Option<&BTreeSet<String>>, salt: String) -> Self {
        Self { hash: hex::encode(slow_hash(&to_value(hashes).to_string(), &salt)), salt }
    }
}

fn masked_drift(owner: impl std::fmt::Display) -> String {
    format!("a masked value of {owner} has changed")
}

fn hashes(inputs: &Inputs) -> BTreeMap<String, String> {
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let of_source = |kind: &str, index: usize, (path, text): (&str, &str)| {
        (format!("the {kind} {} ({})", file_name(path), index + 1), sha256(text))
    };
    let runbooks = inputs.sources.runbooks().enumerate().map(|(index, source)| of_source("runbook", index, source));
    let files = inputs.sources.files().enumerate().map(|(index, source)| of_source("file", index, source));
    let hosts = inputs
        .inventory
        .hosts
        .iter()
        .map(|(host, vars)| (format!("the inventory's host {host}"), sha256(to_value(vars).to_string())));
    let groups = inputs
        .inventory
        .groups
        .iter()
        .map(|(name, group)| (format!("the inventory's group {name}"), sha256(to_value(group).to_string())));
    runbooks.chain(files).chain(hosts).chain(groups).collect()
}

fn drift(what: String) -> Fault {
    Fault::new(format!("drift since the plan was made: {what}")).hint("make a new plan and review it")
}

impl SavedPlan {
    pub fn new(inputs: &Inputs, plan: &Plan) -> Self {
        let main = inputs.sources.0.keys().next().cloned().unwrap_or_default();
        let runbook =
            Some(Path::new(&main)).filter(|path| path.exists()).and_then(|path| std::path::absolute(path).ok());
        let runbook = runbook.map_or(main, |path| path.display().to_string());
        Self {
            format: FORMAT,
            runbook,
            inventory: inputs.inventory.path.clone(),
            more_inventories: inputs.inventory.more_paths.clone(),
            vault_files: inputs.login.vault_files.clone(),
            kubeconfig: inputs.login.kubeconfig.clone(),
            params: inputs.params.clone(),
            inputs: hashes(inputs),
            plan: plan.redacted(),
            hidden: plan
                .hidden
                .iter()
                .map(|(of, it)| (of.to_string(), SaltedHash::of(Some(it), random_word(16))))
                .collect(),
        }
    }

    pub fn inventories(&self) -> Vec<PathBuf> {
        std::iter::once(&self.inventory)
            .chain(&self.more_inventories)
            .filter(|it| !it.as_os_str().is_empty())
            .cloned()
            .collect()
    }

    pub fn store(&self, path: &Path) -> Result<()> {
        write_private(path, format!("{:#}\n", to_value(self)).as_bytes())
    }

    pub fn load(path: &Path) -> Result<Self> {
        let bad = |why: String| {
            Fault::new(format!("{} is not a plan that this version of runbook can read: {why}", path.display()))
                .hint("make one with `runbook plan --out FILE`")
        };
        let value: Value = serde_json::from_str(&read_text(path)?).map_err(|error| bad(error.to_string()))?;
        if value["format"] != FORMAT {
            return Err(bad(format!("its format is {}", value["format"])));
        }
        serde_json::from_value(value).map_err(|error| bad(error.to_string()))
    }

    pub fn file_drift(&self, now: &Inputs) -> Result<()> {
        let current = hashes(now);
        let inputs = self.inputs.keys().chain(current.keys().filter(|name| !self.inputs.contains_key(*name)));
        let inputs = inputs.filter_map(|name| match (self.inputs.get(name), current.get(name)) {
            (Some(then), Some(now)) => (then != now).then(|| format!("{name} has changed")),
            (Some(_), None) => Some(format!("{name} is gone")),
            (None, _) => Some(format!("{name} is new")),
        });
        Fault::all(inputs.map(drift))
    }

    /// What differs in the live facts and in what the steps would do, masked values included.
    pub fn live_drift(&self, now: &Plan) -> Result<()> {
        live_drift(&self.plan, now)?;
        let hidden: BTreeMap<String, _> =
            now.hidden.iter().map(|(owner, hashes)| (owner.to_string(), hashes)).collect();
        let differs = |(owner, then): &(&String, &SaltedHash)| {
            SaltedHash::of(hidden.get(*owner).copied(), then.salt.clone()) != **then
        };
        let changed = self.hidden.iter().filter(|_| now.refusals.is_empty()).filter(differs);
        Fault::all(changed.map(|(owner, _)| drift(masked_drift(owner))))
    }

    pub fn parameter_drift(&self, now: &Inputs) -> Result<()> {
        Fault::all(differences("the parameter", &self.params, &now.params).into_iter().map(drift))
    }
}

fn differences(what: &str, then: &Fields, now: &Fields) -> Vec<String> {
    let shown = |value: Option<&Value>| value.map_or("nothing".to_owned(), Value::to_string);
    let names = then.keys().chain(now.keys().filter(|name| !then.contains_key(*name)));
    names
        .filter(|name| then.get(*name) != now.get(*name))
        .map(|name| format!("{what} `{name}` was {}, and is now {}", shown(then.get(name)), shown(now.get(name))))
        .collect()
}

/// What differs in the live facts, and in what the steps would do.
pub fn live_drift(then: &Plan, now: &Plan) -> Result<()> {
    let then = then.redacted();
    let now = now.redacted();
    let mut found = differences("the cluster's", &then.facts, &now.facts);
    let reviewed_text = |plan: &Plan| {
        plan.steps.iter().map(|step| (step.id.clone(), reviewed_text(step))).collect::<indexmap::IndexMap<_, _>>()
    };
    let before = reviewed_text(&then);
    let after = reviewed_text(&now);
    for id in
        before.keys().chain(after.keys().filter(|id| !before.contains_key(*id))).filter(|_| now.refusals.is_empty())
    {
        let [before, after] = [&before, &after].map(|steps| steps.get(id).map_or("", String::as_str));
        if before != after {
            let diff = Diff::new(id, before, after);
            found.push(format!("step `{id}` would now do something else:\n{}", diff.unified.trim_end()));
        }
    }
    if found.is_empty() && now.refusals.is_empty() {
        let changed = then.hidden.iter().filter(|(owner, hashes)| now.hidden.get(owner) != Some(hashes));
        found.extend(changed.map(|(owner, _)| masked_drift(owner)));
    }
    Fault::all(found.into_iter().map(drift))
}

/// What a reviewer agreed to. The output of a read-only step and the state of a leader or of pods are noise.
fn reviewed_text(step: &PlannedStep) -> String {
    let of_task = |task: &PlannedTask| {
        let outcome = match &task.forecast {
            Forecast::Skipped { .. } => "skipped\n".to_owned(),
            _ if matches!(step.effect, Effect::ReadOnly | Effect::Residue | Effect::Contained) => String::new(),
            Forecast::Change(change) => {
                let diffs = change.diffs.iter().map(|diff| format!("{}\n{}", diff.target, diff.unified));
                format!(
                    "{}\n{}{}",
                    change.summary,
                    change.voters.map(|voters| format!("{voters}\n")).unwrap_or_default(),
                    diffs.collect::<String>()
                )
            }
            Forecast::Unchanged(_) => "no change\n".to_owned(),
            Forecast::DecidedAtRunTime { .. } => "decided at run time\n".to_owned(),
        };
        [&task.host, &task.request, &task.undo]
            .into_iter()
            .flatten()
            .map(|line| format!("{line}\n"))
            .collect::<String>()
            + &outcome
    };
    step.tasks.iter().map(of_task).collect()
}
