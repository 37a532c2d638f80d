//! From the command line to a plan, for `plan` and `apply`.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;

use super::options::Globals;
use super::session::{Connected, Setup};
use super::{prompt, ssh_prompts};
use crate::engine::check::{self, Checked};
use crate::engine::inputs::Inputs;
use crate::engine::params::{self, Origin, Params};
use crate::engine::{self, Frame};
use crate::inventory::{Inventory, ansible_cfg};
use crate::model::fault::{Fault, Result};
use crate::model::plan::{Forecast, Plan};
use crate::model::secrets::FreeText;
use crate::model::{Value, to_value};
use crate::report::advice::with_flags;
use crate::report::plan;
use crate::spec::Runbook;
use crate::spec::library::BUILT_IN_PREFIX;
use crate::spec::params::Param;
use crate::transport::local::Workspace;

/// All that is known before any connection.
pub struct Invocation {
    pub checked: Checked,
    pub inventory: Arc<Inventory>,
    pub params: Params,
    workspace: Workspace,
    /// What the operator typed at prompts, for the audit log.
    pub answers: Vec<String>,
}

pub struct Planned {
    pub frame: Rc<Frame>,
    pub cluster: Value,
    pub plan: Plan,
    pub hosts_to_lock: Vec<String>,
    pub origin: plan::Origin,
    /// The flags that another command needs to reach the same cluster.
    flags: String,
}

impl Planned {
    pub fn as_shown(&self) -> Plan {
        let mut plan = self.plan.clone();
        plan.rewrite(&|text| with_flags(text, &self.flags));
        plan.redacted()
    }
}

/// Binds the parameters, asking for those that are missing if there is somebody to ask.
pub fn bind(
    runbook: &Runbook,
    mut given: Params,
    inventory: &Arc<Inventory>,
    answers: &mut Vec<String>,
) -> Result<Params> {
    let has_unknown_name = given.keys().any(|name| !runbook.params.contains_key(name));
    for (name, param) in params::missing(runbook, &given, inventory).into_iter().filter(|_| !has_unknown_name) {
        let question =
            format!("{name} ({})", if param.description.is_empty() { param.kind.name() } else { &param.description });
        let Some(answer) = (if param.secret { prompt::secret(&question) } else { prompt::line(&question) }) else {
            break;
        };
        answers.push(if param.secret { format!("{name} was typed") } else { format!("{name}={answer}") });
        given.insert(name.clone(), Value::from(answer).into());
    }
    params::bind(runbook, &given, inventory, Origin::Operator)
}

impl Invocation {
    /// Reads the runbook, and names its faults with the inventory's. The parameters are still to be bound.
    pub fn open(reference: &str, inventory: Result<Arc<Inventory>>, globals: &Globals) -> Result<Self> {
        let checked =
            check::open(&crate::model::text::expand_home(reference).to_string_lossy(), inventory.as_ref().ok());
        Fault::all([checked.as_ref().err(), inventory.as_ref().err()].into_iter().flatten().cloned())?;
        let checked = checked?;
        let directory: PathBuf =
            std::env::current_dir().unwrap_or_default().join(checked.sources.directory()).components().collect();
        let workspace = Workspace::here(&directory, &globals.state_dir());
        Ok(Self { checked, workspace, inventory: inventory?, params: Params::new(), answers: Vec::new() })
    }

    pub fn with_params(mut self, given: Params) -> Result<Self> {
        self.params = bind(&self.checked.runbook, given, &self.inventory, &mut self.answers)?;
        Ok(self)
    }

    pub fn setup(&self) -> Setup<'_> {
        let Checked { runbook, sources } = &self.checked;
        Setup { runbook, sources, inventory: &self.inventory, params: &self.params, workspace: Some(&self.workspace) }
    }

    pub fn inputs(&self) -> Inputs {
        let inputs = Inputs::new(&self.checked.runbook, &self.checked.sources, &self.inventory, &self.params);
        Inputs { workspace: Some(self.workspace.clone()), ..inputs }
    }

    pub async fn plan(&self, connected: &Connected) -> Planned {
        ssh_prompts::retry_with_answers(&connected.reader.cluster, &connected.progress, async || {
            self.inspect(connected).await
        })
        .await
    }

    async fn inspect(&self, connected: &Connected) -> Planned {
        connected.progress.spin("plan", "checking the hosts");
        let runbook = &self.checked.runbook;
        let (overview, faults) = connected.overview(runbook).await.unzip();
        let cluster = to_value(&overview);
        let frame = Frame::root(runbook.clone(), self.inventory.clone(), self.params.clone(), &cluster);
        let mut plan = engine::plan::plan(&connected.reader, &frame, faults.unwrap_or_default()).await;
        plan.facts = overview.as_ref().map(|overview| overview.lasting_facts()).unwrap_or_default();

        let acting: Vec<_> = plan.steps.iter().filter(|step| step.may_act()).collect();
        let mut hosts: IndexSet<String> = IndexSet::new();
        // A plan that is refused or done has no steps, and another run at work may be the cause of either.
        if !engine::changes_nothing(runbook) && (!acting.is_empty() || !plan.refusals.is_empty() || plan.done) {
            let control_planes = overview.iter().flat_map(|overview| overview.control_planes.clone());
            hosts.extend(self.inventory.control_hosts().into_iter().chain(control_planes).map(|host| host.to_string()));
            hosts.sort();
            let tasks = acting
                .iter()
                .flat_map(|step| &step.tasks)
                .filter(|task| !matches!(task.forecast, Forecast::Skipped { .. }));
            hosts.extend(tasks.filter_map(|task| task.host.clone()));
            // A lock on this machine keeps no other operator out.
            if hosts.iter().all(|host| self.inventory.is_local(host))
                && connected.reader.cluster.fleet.kubeconfig.is_some()
            {
                hosts.insert(engine::lock::LEASE.to_owned());
            }
        }
        let hosts_to_lock: Vec<String> = hosts.into_iter().collect();
        let held = connected.locks.check_free(&hosts_to_lock, &connected.reader.cluster).await;
        let held = held.err().into_iter().flat_map(Fault::into_list);
        let held: Vec<Fault> = held.filter(|fault| !plan.refusals.iter().any(|known| known.repeats(fault))).collect();
        plan.refusals.splice(..0, held);
        plan.done &= plan.refusals.is_empty();
        let origin = plan::Origin {
            given: self.given(),
            files: self.files(connected),
            cluster: overview,
            keeps_failures: false,
        };
        Planned { frame, cluster, plan, hosts_to_lock, origin, flags: connected.flags(&self.setup()) }
    }

    /// The parameters that do not have their defaults.
    fn given(&self) -> Vec<String> {
        let is_given = |(name, param): &(&String, &Param)| {
            let default = param.fallback(Some(&self.inventory)).and_then(Result::ok);
            self.params.get(*name).map(|it| &it.value) != default.as_ref()
        };
        self.checked.runbook.params.iter().filter(is_given).map(|(name, _)| name.clone()).collect()
    }

    fn files(&self, connected: &Connected) -> Vec<(&'static str, String)> {
        let working_dir = std::env::current_dir().unwrap_or_default();
        let shown = |path: &Path| path.strip_prefix(&working_dir).unwrap_or(path).display().to_string();
        let runbook = self.checked.sources.0.keys().next().map(|key| match key.strip_prefix(BUILT_IN_PREFIX) {
            Some(name) => format!("{name} (built in)"),
            None => key.clone(),
        });
        let inventories: Vec<String> = self.inventory.paths().iter().map(|path| shown(path)).collect();
        let kubeconfig = connected.reader.cluster.fleet.kubeconfig.as_ref().map(|it| {
            let context = it.source.context.as_ref().map(|name| format!(", context {name}"));
            shown(&it.source.path) + &context.unwrap_or_default()
        });
        let files = [
            ("Runbook", runbook),
            ("Inventory", Some(inventories.join(", "))),
            ("Kubeconfig", kubeconfig),
            ("Settings", ansible_cfg::find().as_deref().map(shown)),
        ];
        files.into_iter().filter_map(|(label, file)| Some((label, file.filter(|file| !file.is_empty())?))).collect()
    }

    /// Asks for the declaration that alone keeps the plan from going ahead. Says whether it was made.
    pub fn ask_for_declaration(&mut self, plan: &Plan) -> bool {
        let Some(wanted) = plan
            .refusals
            .iter()
            .map(|fault| fault.waived_by.as_ref())
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.first().copied())
        else {
            return false;
        };
        let Some(declared) = self
            .params
            .get_mut(&wanted.param)
            .and_then(|param| param.value.as_array_mut())
            .filter(|hosts| !hosts.iter().any(|host| *host == wanted.host))
        else {
            return false;
        };
        let agreed = prompt::line(&wanted.question).is_some_and(|answer| answer == wanted.host);
        if agreed {
            declared.push(wanted.host.clone().into());
            self.answers.push(format!("{}: {}", wanted.question, wanted.host));
        }
        agreed
    }
}
