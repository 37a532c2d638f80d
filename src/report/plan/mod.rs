//! A plan as text.

mod details;
mod summary;

pub use details::{Details, change, heading};
use indexmap::IndexSet;

use super::View;
use crate::decide::overview::Overview;
use crate::decide::plan_summary;
use crate::model::plan::{Forecast, Plan, PlannedStep, PlannedTask};
use crate::model::shell::quote;
use crate::model::work::Effect;
use crate::model::{Fields, Value, text};

/// A longer plan leaves to `-v` the details that its summary covers.
const SCREEN_LINES: usize = 40;
const LABEL_WIDTH: usize = 15;
const DETAILS_MARGIN: &str = "        ";
const MOST_HOSTS: usize = 3;

/// What a plan was made from.
#[derive(Default)]
pub struct Origin {
    /// The parameters that do not have their defaults.
    pub given: Vec<String>,
    /// Each file in use, after what it is for.
    pub files: Vec<(&'static str, String)>,
    pub cluster: Option<Overview>,
    /// Set by `--no-rollback`.
    pub keeps_failures: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    /// A line for each step.
    Short,
    /// Checks, commands and diffs too.
    Full,
    /// Ids, skipped steps and all parameters too.
    Verbose,
}

struct Page<'a> {
    plan: &'a Plan,
    origin: &'a Origin,
    summary: Vec<(&'static str, String)>,
    view: View,
}

pub fn text(plan: &Plan, origin: &Origin, view: View) -> String {
    let cluster = origin.cluster.as_ref().filter(|_| plan.refusals.is_empty());
    let summary = cluster.and_then(|cluster| Some(summary::rows(&plan_summary::of(plan, cluster)?, cluster)));
    let page = Page { plan, origin, summary: summary.unwrap_or_default(), view };
    if view.verbose {
        return page.text(Depth::Verbose);
    }
    if page.summary.is_empty() {
        return page.text(Depth::Full);
    }
    // Lines are counted unwrapped, so that a plan says the same on every terminal.
    let unwrapped = Page { view: View::default(), summary: page.summary.clone(), ..page };
    let is_long = unwrapped.text(Depth::Full).lines().count() > SCREEN_LINES;
    page.text(if is_long { Depth::Short } else { Depth::Full })
}

impl Page<'_> {
    fn text(&self, depth: Depth) -> String {
        let width = self.view.width;
        let mut sections = vec![self.head(depth)];
        if !self.summary.is_empty() {
            sections.push(format!("What will happen\n{}", self.rows(&self.summary)));
        }
        if depth != Depth::Short {
            sections.push(self.checks(depth));
            sections.push(width.bullets("Checks decided at run time", &self.plan.deferred_checks));
        }
        sections.push(self.steps(depth));
        sections.push(width.bullets("Manual follow-up", outstanding(self.plan)));
        let mut closing = verdict(self.plan, self.origin.keeps_failures);
        if depth == Depth::Short {
            closing += &format!("\n{} passed. Add -v to see them, and each step's diff.", self.check_count());
        }
        sections.push(width.hang("", &closing));
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    fn rows(&self, rows: &[(&str, String)]) -> String {
        rows.iter().map(|(label, text)| self.view.width.hang(&format!("  {label:<LABEL_WIDTH$}"), text)).collect()
    }

    fn head(&self, depth: Depth) -> String {
        let mut params = self.plan.params.clone();
        params.retain(|name, _| depth == Depth::Verbose || self.origin.given.contains(name));
        let title = format!("Plan for {} {}", self.plan.runbook, assignments(&params));
        let mut rows: Vec<(&str, String)> = Vec::new();
        if depth == Depth::Verbose {
            rows.extend(self.plan.facts.iter().map(|(name, it)| (&**name, it.as_str().unwrap_or_default().to_owned())));
        } else {
            rows.extend(self.origin.cluster.as_ref().map(|cluster| ("Cluster", summary::identity(cluster))));
        }
        rows.extend(self.origin.files.iter().cloned());
        self.view.width.fill("", "    ", &title) + &self.rows(&rows)
    }

    /// The preconditions, and the read-only steps that planning has already carried out.
    fn passed(&self, depth: Depth) -> Vec<String> {
        let mut passed: Vec<String> =
            self.plan.checks.iter().map(|check| format!("{}: {}", check.name, check.evidence)).collect();
        for step in self.plan.steps.iter().filter(|step| depth != Depth::Verbose && step.is_reading()) {
            let details = Details { hides_skipped: true, ..Details::default() };
            passed.push(format!("{}: {}", step.title(), details.of(step)));
        }
        passed
    }

    fn check_count(&self) -> String {
        text::count(self.passed(Depth::Full).len(), "check")
    }

    fn checks(&self, depth: Depth) -> String {
        let lines: String = self.passed(depth).iter().map(|check| self.view.width.hang("  ok  ", check)).collect();
        if lines.is_empty() { lines } else { format!("Checks\n{lines}") }
    }

    fn steps(&self, depth: Depth) -> String {
        let plan = self.plan;
        // Steps that depend on a refused one would only bury the refusal.
        let is_buried = |step: &PlannedStep| !plan.refusals.is_empty() && step.tasks.iter().all(is_undecided);
        let name_width = plan.numbered_steps().map(|step| console::measure_text_width(step.title())).max().unwrap_or(0);
        let mut out = String::new();
        let mut count = 0;
        for step in &plan.steps {
            count += usize::from(step.is_numbered());
            let is_listed = step.is_numbered() || depth == Depth::Verbose && (step.is_idle() || !step.is_group());
            if !is_listed || is_buried(step) {
                continue;
            }
            if plan.point_of_no_return.as_ref() == Some(&step.id) {
                out += "  ==== point of no return: once the next step starts, there is no rollback ====\n";
            }
            let number = if step.is_numbered() { format!("  {count:>2}. ") } else { "    - ".to_owned() };
            out += &match depth {
                Depth::Short if is_summarized(step) => self.short_step(&number, step, name_width),
                Depth::Verbose => self.view.width.hang(&number, &heading(step)) + &self.details(step, false),
                Depth::Short | Depth::Full => {
                    let title = format!("{}{}", step.title(), details::mark(step));
                    self.view.width.hang(&number, &title) + &self.details(step, true)
                }
            };
        }
        if out.is_empty() { out } else { format!("Steps\n{out}") }
    }

    fn details(&self, step: &PlannedStep, hides_skipped: bool) -> String {
        Details { margin: DETAILS_MARGIN, diff_margin: "| ", width: self.view.width, hides_skipped }.of(step)
    }

    /// The step's name and hosts on one line, and then its notes.
    fn short_step(&self, number: &str, step: &PlannedStep, name_width: usize) -> String {
        let tasks: Vec<&PlannedTask> = step.tasks.iter().filter(|task| task.may_run()).collect();
        let hosts = Vec::from_iter(tasks.iter().filter_map(|task| task.host.as_ref()).collect::<IndexSet<_>>());
        let mut remarks = if hosts.len() > MOST_HOSTS { text::count(hosts.len(), "host") } else { text::list(&hosts) };
        let unreachable = self.origin.cluster.iter().flat_map(|cluster| &cluster.unreachable);
        let is_unreachable = |host: &&String| unreachable.clone().any(|other| other.as_str() == *host);
        let are_all_unreachable = !hosts.is_empty() && hosts.iter().all(is_unreachable);
        if tasks.is_empty() {
            remarks = "(no change needed)".to_owned();
        } else if step.effect != Effect::ReadOnly && step.action != "pause" && tasks.iter().copied().all(may_do_nothing)
        {
            remarks += if are_all_unreachable { " (if reachable)" } else { " (if needed)" };
        }
        let name = console::pad_str(step.title(), name_width, console::Alignment::Left, None);
        let mut out = format!("{number}{name}  {}", remarks.trim()).trim_end().to_owned() + "\n";
        let changes = tasks.iter().filter_map(|task| task.change());
        // The ending tells what is left to do for an unreachable host.
        let follow_ups = tasks.iter().filter(|_| !are_all_unreachable).flat_map(|task| &task.notes);
        for note in changes.flat_map(|change| &change.notes).chain(follow_ups).collect::<IndexSet<_>>() {
            out += &self.view.width.hang(&format!("{DETAILS_MARGIN}note: "), note);
        }
        out
    }
}

fn is_undecided(task: &PlannedTask) -> bool {
    matches!(task.forecast, Forecast::DecidedAtRunTime { .. })
}

/// A task on a known host that only waits for its arguments will run.
fn may_do_nothing(task: &PlannedTask) -> bool {
    is_undecided(task) && (task.request.is_some() || task.host.is_none())
}

/// Whether the summary tells all that the step does to the cluster. What the operator has written, a command or a
/// patch, is always shown.
fn is_summarized(step: &PlannedStep) -> bool {
    ![crate::spec::RUN, "kubeadm.reconfigure"].contains(&step.action.as_str())
        && step.tasks.iter().all(|task| !task.may_run() || !task.impact.is_unknown() && task.undo.is_none())
}

pub fn assignments(fields: &Fields) -> String {
    let shown = |value: &Value| match value {
        Value::String(text) => quote(text),
        Value::Array(hosts) => hosts.iter().filter_map(Value::as_str).map(quote).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    };
    fields
        .iter()
        .filter(|(_, value)| !value.is_null() && value.as_array().is_none_or(|hosts| !hosts.is_empty()))
        .map(|(name, value)| format!("{name}={}", shown(value)))
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn facts(plan: &Plan) -> String {
    plan.facts.iter().map(|(name, value)| format!("{name}: {}\n", value.as_str().unwrap_or_default())).collect()
}

pub fn outstanding(plan: &Plan) -> IndexSet<&String> {
    let outputs = plan
        .steps
        .iter()
        .flat_map(|step| &step.tasks)
        .filter_map(|task| if let Forecast::Unchanged(output) = &task.forecast { Some(output) } else { None });
    outputs.flat_map(|output| &output.outstanding).collect()
}

pub fn verdict(plan: &Plan, keeps_failures: bool) -> String {
    let changing = plan.steps.iter().filter(|step| step.effect.changes() && step.may_act()).count();
    match changing {
        _ if plan.done => "Nothing to do: it is already done. Nothing was changed.".to_owned(),
        _ if !plan.refusals.is_empty() => "This cannot go ahead. Nothing was changed.".to_owned(),
        0 if plan.steps.iter().any(PlannedStep::may_act) => "No step changes the cluster.".to_owned(),
        0 => "No step would change anything.".to_owned(),
        _ => format!("{} may change things. {}", text::count(changing, "step"), on_failure(plan, keeps_failures)),
    }
}

fn on_failure(plan: &Plan, keeps_failures: bool) -> String {
    let last = plan.point_of_no_return.as_ref().and_then(|id| plan.number_of(id));
    let numbered = plan.numbered_steps().zip(1..).take_while(|(_, number)| Some(*number) != last);
    let stopping: Vec<usize> = numbered.filter(|(step, _)| step.stops_on_failure).map(|(_, number)| number).collect();
    let exception = if stopping.is_empty() {
        String::new()
    } else {
        format!(", except in {}, where it stops the run", summary::steps(&stopping))
    };
    match last {
        _ if keeps_failures => "A failure is left in place, because of --no-rollback.".to_owned(),
        Some(1) => "Step 1 is the point of no return.".to_owned(),
        Some(number) => format!("A failure before step {number} is rolled back{exception}."),
        None => format!("A failure is rolled back{exception}."),
    }
}
