//! A run's own copy of its runbook and inventory, with the secrets that it does not keep.

use std::sync::Arc;

use super::exit::{Failure, Outcome};
use super::history::PastRun;
use super::inventories::Inventories;
use super::session::Setup;
use super::{prepare, prompt};
use crate::engine::check;
use crate::engine::continuation::require_changeable;
use crate::engine::inputs::Inputs;
use crate::engine::params::{self, Params};
use crate::inventory::Inventory;
use crate::inventory::sources::View;
use crate::journal::state::RunState;
use crate::local::file::read_verbatim;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::secrets::sources::{self, Source};
use crate::model::text::expand_home;
use crate::model::traced::Traced;
use crate::model::{Fields, Value};
use crate::report::terminal;
use crate::spec::Runbook;

pub struct StoredRun {
    pub inputs: Inputs,
    pub runbook: Arc<Runbook>,
    pub inventory: Arc<Inventory>,
}

impl StoredRun {
    pub fn open(past: &PastRun, inventories: &Inventories) -> Outcome<Self> {
        let (stored, current) = Self::load(past, inventories)?;
        for file in stored.changed_files(&past.state, current.as_deref()) {
            terminal::err(&format!(
                "note: {file} has changed since the run started; the run continues with its own copy\n"
            ));
        }
        Ok(stored)
    }

    /// Also gives the inventory as it is now, if it can be read.
    pub fn load(past: &PastRun, inventories: &Inventories) -> Outcome<(Self, Option<Arc<Inventory>>)> {
        past.require_records().map_err(Failure::refused)?;
        if let Some(damage) = past.chain.damage.clone() {
            let hint = format!(
                "compare it with a copy that you trust; to start a new run, add --take-over {} to `apply`",
                past.run_dir.id
            );
            return Err(Failure::refused(damage.within("the run's journal cannot be trusted").hint(hint)));
        }
        let inputs = Inputs::load(&past.run_dir, &past.state.start.inputs_sha256).map_err(Failure::refused)?;
        let runbook = check::open_copy(inputs.sources.clone())?.runbook;
        let loader = inventories.loader(&inputs.login.vault_files)?;
        let paths = inventories.paths_or(inputs.inventory.paths());
        let current = match loader.load(&paths, View::Run) {
            // What a vault held may be a host's address or user, which the run cannot do without.
            Err(_) if paths == inputs.inventory.paths() && inputs.inventory.vaulted.is_empty() => None,
            loaded => Some(loaded?),
        };
        let inventory = Arc::new(inputs.inventory_with_secrets(current.as_deref(), &loader.vault));
        Ok((Self { inputs, runbook, inventory }, current))
    }

    pub fn setup<'a>(&'a self, params: &'a Params) -> Setup<'a> {
        Setup {
            runbook: &self.runbook,
            sources: &self.inputs.sources,
            inventory: &self.inventory,
            params,
            workspace: self.inputs.workspace.as_ref(),
        }
    }

    fn changed_files(&self, state: &RunState, current: Option<&Inventory>) -> Vec<String> {
        let started_in = std::path::Path::new(&state.start.session.directory);
        let sources = &self.inputs.sources;
        let is_edited =
            |(file, text): &(&str, &str)| Document::read(&started_in.join(file)).is_ok_and(|now| now.text != *text);
        let is_edited_file = |(file, text): &(&str, &str)| {
            read_verbatim(&started_in.join(expand_home(file))).is_ok_and(|now| now != *text)
        };
        let as_stored =
            |inventory: &Inventory| Inputs::new(&self.runbook, sources, inventory, &Params::new()).inventory.hosts;
        let moved = current.filter(|now| as_stored(now) != as_stored(&self.inputs.inventory));
        let edited = sources.runbooks().filter(is_edited).chain(sources.files().filter(is_edited_file));
        edited.map(|(file, _)| file.to_owned()).chain(moved.map(|now| now.path.display().to_string())).collect()
    }

    /// The parameters as the run last had them, without the secret ones.
    pub fn public_params(&self, state: &RunState) -> Params {
        params::from_fields(&self.inputs.params).into_iter().chain(params::from_fields(&state.changed_params)).collect()
    }

    /// Adds the secret parameters that were not typed, by asking for them. A default must not stand in for one.
    pub fn with_secrets(&self, mut typed: Params) -> Result<Params> {
        self.inputs.require_secret_vars(&self.runbook, &self.inventory)?;
        let is_inherited = |name: &String| self.inventory.shared_vars().is_some_and(|vars| vars.contains_key(name));
        for name in self.inputs.withheld_params.iter().filter(|name| !is_inherited(name)) {
            if !typed.contains_key(name) {
                let lacking = || {
                    Fault::new(format!("the run does not store the secret parameter `{name}`"))
                        .hint(format!("add -e {name}=VALUE, or -e @FILE"))
                };
                typed.insert(name.clone(), Value::from(prompt::secret(name).ok_or_else(lacking)?).into());
            }
            // It may be secret only because it came out of a vault.
            if !typed[name].clone().with_named_parts().is_secret() {
                typed[name] = Traced::secret(typed[name].value.clone());
            }
        }
        Ok(typed)
    }

    pub fn bind(&self, state: &RunState, typed: &Params) -> Result<Params> {
        let given = self.public_params(state).into_iter().chain(typed.clone()).collect();
        prepare::bind(&self.runbook, given, &self.inventory, &mut Vec::new())
    }

    /// The present value of a secret that the run has read.
    pub fn secret(&self, source: &Source, params: &Params) -> Result<Option<Value>> {
        let value = match source {
            Source::Parameter { name } => params.get(name).cloned(),
            Source::Variable { host, name } => self.inventory.traced(Some(host), name)?,
        };
        Ok(value.map(|it| it.value).inspect(|value| sources::note(source.clone(), value)))
    }

    /// Those of `params` that differ from what the run last had, if they may.
    pub fn changed_params(&self, state: &RunState, params: &Params) -> Result<Fields> {
        let before = self.public_params(state);
        let mut changed = params::public(params);
        changed.retain(|name, value| before.get(name).is_some_and(|before| before.value != *value));
        let verdicts =
            changed.keys().map(|name| require_changeable(&self.runbook, name, |step| state.is_finished(&step.id)));
        Fault::all(verdicts.filter_map(Result::err)).map(|()| changed)
    }
}
