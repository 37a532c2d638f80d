//! Takes up an earlier run, for `resume` and `rollback`.

use std::rc::Rc;
use std::sync::Arc;

use clap::Args;
use indexmap::IndexSet;

use super::conduct::{self, Connected};
use super::exit::{Exit, Failure, Outcome};
use super::history::PastRun;
use super::introductions;
use super::inventories::Inventories;
use super::options::{Access, Globals, Parameters, Reading};
use super::{prepare, prompt};
use crate::cluster::overview::{CLUSTER_ID, Overview};
use crate::engine::inputs::{self, Inputs};
use crate::engine::run::{Opening, Runner};
use crate::engine::{Frame, check};
use crate::inventory::sources::View;
use crate::journal::event::{self, Continuation, Event};
use crate::journal::state::RunState;
use crate::journal::store::FileJournal;
use crate::model::document::Document;
use crate::model::fault::{FENCED, Fault, FaultKind, Result};
use crate::report::progress::Progress;
use crate::report::{ending, terminal};

#[derive(Args)]
#[command(mut_arg("inventory", |it| it.help("Where to read the inventory's secrets from [default: where the run read them]")))]
pub struct Common {
    /// The run [default: the latest unfinished one]
    pub run: Option<String>,
    #[command(flatten)]
    inventories: Inventories,
    #[command(flatten)]
    parameters: Parameters,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    access: Access,
}

impl Common {
    pub fn find(&self, globals: &Globals) -> Result<Option<PastRun>> {
        match &self.run {
            Some(name) => PastRun::find(globals, Some(name)).map(Some),
            None => PastRun::latest_unfinished(globals),
        }
    }

    /// Prints a result, unless standard output is kept for events.
    pub fn tell(&self, text: &str) -> Exit {
        if self.reading.is_json() {
            terminal::err(text)
        } else {
            terminal::out(text)
        }
        Exit::Done
    }

    /// The run's own copy of its runbook and inventory, with the secrets that it does not keep.
    fn frame(&self, past: &PastRun, stored: &Inputs, answers: &mut Vec<String>) -> Outcome<Rc<Frame>> {
        let runbook = check::open_copy(stored.sources.clone())?.runbook;
        let opener = self.inventories.opener(&stored.login.vault_files)?;
        let paths = self.inventories.paths_or(stored.inventory.paths());
        let current = match opener.load(&paths, View::Run) {
            // What a vault held may be a host's address or user, which the run cannot do without.
            Err(_) if paths == stored.inventory.paths() && stored.inventory.vaulted.is_empty() => None,
            loaded => Some(loaded?),
        };
        let started_in = std::path::Path::new(&past.state.start.session.directory);
        let edited = stored
            .sources
            .0
            .iter()
            .filter(|(file, text)| Document::read(&started_in.join(file)).is_ok_and(|now| now.text != **text));
        let moved = current.as_ref().filter(|now| {
            Inputs::new(&runbook, &stored.sources, now, &stored.params).inventory.hosts != stored.inventory.hosts
        });
        for file in edited.map(|(file, _)| file.clone()).chain(moved.map(|now| now.path.display().to_string())) {
            terminal::err(&format!(
                "note: {file} has changed since the run started; the run goes on with its own copy\n"
            ));
        }
        let (inventory, typed) = (
            Arc::new(stored.inventory_with_secrets(current.as_deref(), &opener.vault)),
            self.parameters.read(&opener.vault)?,
        );
        stored.require_secret_vars(&inventory)?;
        let mut given: crate::model::Fields = stored.params.clone().into_iter().chain(typed).collect();
        // A default must not stand in for a secret that the run was given.
        for name in stored
            .withheld_params
            .iter()
            .filter(|name| inventory.shared_vars().is_none_or(|vars| !vars.contains_key(*name)))
        {
            if !given.contains_key(name) {
                let lacking = || {
                    Fault::new(format!("the run does not keep the secret parameter `{name}`"))
                        .hint(format!("add -e {name}=VALUE, or -e @FILE"))
                };
                given.insert(name.clone(), prompt::secret(name).ok_or_else(lacking)?.into());
            }
        }
        let params = prepare::bind(&runbook, given, &inventory, answers)?;
        // A host can die after the run has started, so it can be declared off later too.
        let (declared, altered): (Vec<_>, Vec<_>) = stored
            .params
            .iter()
            .filter(|(name, value)| params.get(*name) != Some(value))
            .partition(|(name, _)| *name == FENCED);
        answers.extend(declared.iter().map(|(name, _)| format!("{name}={}", params[*name])));
        Fault::all(altered.iter().map(|(name, value)| {
            Fault::new(format!("the run started with {name}={value}")).hint("only secret parameters are given again")
        }))?;
        Ok(Frame::root(runbook, inventory, params, &past.state.start.cluster))
    }

    pub async fn take_up(&self, past: PastRun, command: Continuation, globals: &Globals) -> Outcome {
        past.chain
            .damage
            .clone()
            .map_or(Ok(()), |damage| Err(Failure::refused(damage.within("the run's journal cannot be trusted"))))?;
        let (folder, mut answers, progress) = (&past.folder, Vec::new(), Arc::new(Progress::new()));
        let stored = Inputs::load(folder, &past.state.start.inputs_sha256).map_err(Failure::refused)?;
        let (frame, access) = (self.frame(&past, &stored, &mut answers)?, self.access.after(&stored.login));
        let withheld = inputs::secret_params(&frame.runbook, &frame.params);
        let mut journal = FileJournal::open(folder, withheld, conduct::audience(progress.clone(), self.reading))
            .map_err(Failure::refused)?;
        let state = journal.events().and_then(|events| RunState::replay(&events)).map_err(Failure::refused)?;

        let connected =
            Connected::new(&frame.runbook, &frame.inventory, &frame.params, &access, &state.start.run, progress)?;
        let hosts_to_lock: Vec<String> = state
            .start
            .hosts_to_lock
            .iter()
            .chain(&state.locked_hosts)
            .cloned()
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect();
        let look = async || look_first(&connected, &frame, &state, &hosts_to_lock).await;
        introductions::looking(&connected.eyes.cluster, &connected.progress, look).await.map_err(Failure::refused)?;
        let (preview, question) = match command {
            Continuation::Resume => (ending::resume_plan(&state), "Go on?"),
            Continuation::Rollback => (ending::rollback_plan(&state), "Roll back?"),
        };
        self.tell(&preview);
        answers.push(prompt::confirm(question, self.yes).map_err(Failure::refused)?);

        let overrides = [self.access.overrides(), connected.eyes.cluster.fleet.ssh.enrolments()].concat();
        let event = Event::RunContinued { command, session: conduct::session(answers, overrides) };
        let (opening, hands) = (
            Opening { event, hosts_to_lock, taken_from: self.access.take_over.clone() },
            connected.hands(folder, globals),
        );
        let runner = Runner::new(&hands, &mut journal, state, connected.eyes.interrupt.clone());
        let (ending, rolled_back) = match command {
            Continuation::Resume => {
                let ending = runner.proceed(opening, &frame).await;
                let exit =
                    if ending.outcome == event::Outcome::RolledBack { Exit::RolledBackOrFound } else { Exit::Stopped };
                (ending, exit)
            }
            Continuation::Rollback => (runner.roll_back(opening).await, Exit::Done),
        };
        Ok(connected.conclude(ending, &journal, globals, self.reading, rolled_back).await)
    }
}

/// Looks at the world before the journal is trusted: the same cluster, hosts that answer, and nobody else's locks.
async fn look_first(connected: &Connected, frame: &Frame, state: &RunState, hosts: &[String]) -> Result<()> {
    let started_on: Overview = serde_json::from_value(state.start.cluster.clone()).unwrap_or_default();
    connected.eyes.cluster.include(started_on.control_planes.clone());
    if let Some((now, faults)) = connected.overview(&frame.runbook).await {
        let outputs = state.tasks().filter_map(|(_, task)| task.result.as_ref()).map(|result| &result.output().fields);
        let journalled: Vec<&str> = outputs.filter_map(|fields| fields.get(CLUSTER_ID)?.as_str()).collect();
        Fault::all(faults.into_iter().chain(now.is_same_cluster(&started_on, &journalled).err()))?;
    }
    let fleet = &connected.eyes.cluster.fleet;
    let reached =
        futures::future::join_all(hosts.iter().map(async |host| fleet.host(host)?.reach_shell(false).await)).await;
    // With no way in at all, every step would fail and set off a rollback that cannot work either.
    if reached.iter().all(|result| result.as_ref().is_err_and(|fault| fault.kind == FaultKind::Unreachable)) {
        Fault::all(reached.into_iter().filter_map(Result::err))?;
    }
    connected.locks.check_free(hosts).await?;
    if state.holds_locks { connected.locks.check_still_ours(hosts).await } else { Ok(()) }
}
