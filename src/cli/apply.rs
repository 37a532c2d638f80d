//! `runbook apply`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use serde_json::json;

use super::connection::Access;
use super::exit::{Exit, Failure, Outcome};
use super::inventories::Inventories;
use super::options::{self, Globals, OutputArgs};
use super::parameters::Parameters;
use super::prepare::{Invocation, Planned};
use super::session::{self, Connected};
use super::{plan, prompt};
use crate::engine::drift::{self, SavedPlan};
use crate::engine::inputs::Inputs;
use crate::engine::lock::Purpose;
use crate::engine::params;
use crate::engine::run::{Opening, Runner};
use crate::inventory::sources::View;
use crate::journal::event::{Event, RunStart};
use crate::journal::run_directory::RunDirectory;
use crate::journal::state::RunState;
use crate::journal::store::FileJournal;
use crate::model::fault::Fault;
use crate::model::plan::{Owner, Plan};
use crate::model::secrets::FreeText;
use crate::report::progress::Progress;
use crate::report::{self, terminal};
use crate::spec::RUN;

#[derive(Args)]
#[command(mut_arg("inventory", |it| it.required_unless_present_any(["plan", "kubeconfig"])))]
pub struct Arguments {
    /// A file, or the name of a built-in runbook
    #[arg(required_unless_present = "plan")]
    runbook: Option<String>,
    #[command(flatten)]
    inventories: Inventories,
    /// Run a plan saved by `plan --out`, unless anything has drifted
    #[arg(long, value_name = "FILE", value_parser = options::path)]
    plan: Option<PathBuf>,
    #[command(flatten)]
    parameters: Parameters,
    /// Do not ask for confirmation. This never adds a host to `fenced`
    #[arg(short, long)]
    yes: bool,
    /// Only show the plan
    #[arg(short = 'C', long, visible_alias = "check")]
    dry_run: bool,
    /// Leave a failure in place, for inspection
    #[arg(long)]
    no_rollback: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    access: Access,
}

pub async fn run(arguments: Arguments, globals: &Globals) -> Outcome {
    let outcome = apply(&arguments, globals).await;
    if let Err(failure) = &outcome
        && arguments.output.is_json()
        && !arguments.dry_run
    {
        terminal::json(
            &json!({"event": "refused", "exit": failure.exit as u8, "faults": failure.fault.redacted().into_list()}),
            false,
        );
    }
    outcome
}

async fn apply(arguments: &Arguments, globals: &Globals) -> Outcome {
    let saved = arguments.plan.as_deref().map(SavedPlan::load).transpose()?;
    let mut invocation = load(arguments, saved.as_ref(), globals)?;
    let run_dir = RunDirectory::fresh(&globals.state_dir());
    let connected = Connected::new(
        &invocation.setup(),
        &arguments.access.or_kubeconfig(saved.as_ref().and_then(|saved| saved.kubeconfig.as_ref())),
        Some((&run_dir.id, &run_dir)),
        Purpose::Start,
        Arc::new(Progress::new(globals.is_verbose())),
    )?;
    let mut planned = invocation.plan(&connected).await;
    while !arguments.dry_run && invocation.ask_for_declaration(&planned.plan) {
        planned = invocation.plan(&connected).await;
    }
    if let Some(saved) = saved.filter(|_| !planned.plan.done) {
        let drifted = saved.live_drift(&planned.plan).err();
        planned.plan.refusals.extend(drifted.into_iter().flat_map(Fault::into_list));
    }
    planned.origin.keeps_failures = arguments.no_rollback;
    show(arguments, &planned, globals)?;
    if arguments.dry_run || planned.plan.done {
        return Ok(Exit::Done);
    }
    if planned.plan.steps.iter().any(|step| step.may_act()) {
        // A saved plan has been reviewed, so in a pipeline it is its own confirmation.
        let is_reviewed = arguments.plan.is_some() && !prompt::is_possible();
        if !is_reviewed {
            invocation.answers.push(prompt::confirm("Go ahead?", arguments.yes).map_err(Failure::refused)?);
        }
        if !arguments.yes && !is_reviewed {
            // The question may have stood for hours.
            connected.reader.cluster.forget_all().await;
            let fresh = invocation.plan(&connected).await;
            Fault::all(fresh.plan.refusals.clone())
                .and(drift::live_drift(&typed_part(&planned.plan), &typed_part(&fresh.plan)))
                .map_err(Failure::refused)?;
            planned = fresh;
        }
    }
    execute(arguments, globals, invocation, planned, &connected, &run_dir).await
}

/// A command may be built from a fresh reading, such as the time, which differs at every look.
fn typed_part(plan: &Plan) -> Plan {
    let (commands, steps): (Vec<_>, _) = plan.steps.iter().cloned().partition(|step| step.action == RUN);
    let mut typed = Plan { steps, ..plan.clone() };
    commands.into_iter().for_each(|command| drop(typed.hidden.remove(&Owner::Step(command.id))));
    typed
}

fn load(arguments: &Arguments, saved: Option<&SavedPlan>, globals: &Globals) -> Outcome<Invocation> {
    let reference = arguments.runbook.clone().or(saved.map(|saved| saved.runbook.clone())).unwrap_or_default();
    let loader = arguments.inventories.loader(saved.map_or(&[], |saved| &saved.vault_files))?;
    let paths = arguments.inventories.paths_or(saved.map(SavedPlan::inventories).unwrap_or_default());
    let invocation = Invocation::open(&reference, loader.load(&paths, View::Run), globals);
    let typed = invocation
        .as_ref()
        .ok()
        .map(|invocation| arguments.parameters.read(&invocation.checked.runbook, &loader.vault));
    let typed = typed.transpose()?.unwrap_or_default();
    let Some(saved) = saved else { return Ok(invocation?.with_params(typed)?) };
    // The files were sound when the plan was made, so a fault in them is drift too.
    let invocation = invocation.map_err(|fault| Failure::refused(fault.within("drift since the plan was made")))?;
    saved.file_drift(&invocation.inputs()).map_err(Failure::refused)?;
    let invocation = invocation.with_params(params::from_fields(&saved.params).into_iter().chain(typed).collect())?;
    saved.parameter_drift(&invocation.inputs()).map_err(Failure::refused)?;
    Ok(invocation)
}

fn show(arguments: &Arguments, planned: &Planned, globals: &Globals) -> Outcome<()> {
    match (arguments.output.is_json(), arguments.dry_run) {
        (false, _) => plan::show(planned, plan::Format::Text, globals),
        (true, true) => plan::show(planned, plan::Format::Json, globals),
        (true, false) => {
            let plan = planned.as_shown();
            let view = report::View { verbose: globals.is_verbose(), width: terminal::err_width() };
            terminal::err(&report::plan::text(&plan, &planned.origin, view));
            if plan.done {
                terminal::json(&json!({"event": "nothing_to_do", "checks": plan.checks}), false);
            }
            Fault::all(plan.refusals).map_err(Failure::refused)
        }
    }
}

async fn execute(
    arguments: &Arguments,
    globals: &Globals,
    invocation: Invocation,
    planned: Planned,
    connected: &Connected,
    run_dir: &RunDirectory,
) -> Outcome {
    let executor = connected.executor(run_dir, globals);
    let opened = run_dir.create().and_then(|()| {
        Ok((
            Inputs { login: arguments.access.connection.login(&connected.reader.cluster.fleet), ..invocation.inputs() }
                .store(run_dir)?,
            FileJournal::open(run_dir, session::event_sink(connected.progress.clone(), arguments.output))?,
        ))
    });
    let (inputs_sha256, mut journal) = opened.map_err(Failure::refused)?;
    let mut overrides =
        [arguments.access.overrides(), connected.reader.cluster.fleet.ssh.newly_trusted_keys()].concat();
    if arguments.no_rollback {
        overrides.push("--no-rollback".to_owned());
    }
    overrides.extend(arguments.plan.iter().map(|path| format!("--plan {}", path.display())));
    let start = RunStart {
        run: run_dir.id.clone(),
        session: session::details(invocation.answers.clone(), overrides),
        inventory: invocation.inventory.path.display().to_string(),
        inputs_sha256,
        roll_back_on_failure: !arguments.no_rollback,
        hosts_to_lock: planned.hosts_to_lock.clone(),
        cluster: planned.cluster,
        plan: planned.plan,
    };
    let opening =
        Opening::new(Event::RunStarted(Box::new(start)), planned.hosts_to_lock, arguments.access.take_over.clone());
    let ending = Runner::new(&executor, &mut journal, RunState::default(), connected.reader.interrupt.clone())
        .proceed(opening, &planned.frame)
        .await;
    if journal.head().is_empty() {
        // Nothing was recorded, so nothing was done.
        let _ = std::fs::remove_dir_all(&run_dir.path);
    }
    let setup = invocation.setup();
    Ok(connected.conclude(&setup, ending, &journal, globals, arguments.output, Exit::RolledBackOrFound).await)
}
