//! A run as one page that needs nothing else, not even a script.

use indexmap::IndexMap;
use jiff::Timestamp;

use super::{audit, ending, graph, seconds, terminal};
use crate::journal::chain::{Chain, Record};
use crate::journal::event::{Event, TaskResult};
use crate::journal::state::RunState;
use crate::model::plan::Plan;

const BOX: (usize, usize) = (210, 26);
const PITCH: (usize, usize) = (230, 42);

fn escaped(text: &str) -> String {
    terminal::safe(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

fn preformatted(text: &str) -> String {
    let mark = |line: &str| match line.get(..3) {
        Some("| +") => format!("<ins>{line}</ins>\n"),
        Some("| -") => format!("<del>{line}</del>\n"),
        _ => format!("{line}\n"),
    };
    format!("<pre>{}</pre>", escaped(text).lines().map(mark).collect::<String>())
}

/// A task's or an undo's time on the timeline.
struct Bar {
    step: String,
    label: String,
    class: &'static str,
    end: Timestamp,
    millis: u64,
}

fn bars(records: &[Record]) -> Vec<Bar> {
    let bar = |record: &Record| {
        let (task, result, millis, undo) = match &record.event {
            Event::TaskEnded { task, result, millis, .. } => (task, result, *millis, false),
            Event::UndoEnded { task, result, millis } | Event::UndoVerified { task, result, millis, .. } => {
                (task, result, *millis, true)
            }
            _ => return None,
        };
        let class = match result {
            TaskResult::Failed { .. } => "failed",
            _ if undo => "undone",
            TaskResult::Done { changed: true, .. } => "changed",
            TaskResult::Done { .. } => "ok",
            TaskResult::Skipped { .. } => "idle",
        };
        Some(Bar {
            step: task.step.clone(),
            label: format!("{}{task}", if undo { "undo of " } else { "" }),
            class,
            end: record.time,
            millis,
        })
    };
    records.iter().filter_map(bar).collect()
}

fn timeline(records: &[Record], bars: &[Bar]) -> String {
    let (Some(first), Some(last)) = (records.first(), records.last()) else { return String::new() };
    let total = last.time.duration_since(first.time).as_secs_f64().max(0.001);
    let row = |bar: &Bar| {
        let length = bar.millis as f64 / 1000.0;
        let (left, width) = (
            100.0 * (bar.end.duration_since(first.time).as_secs_f64() - length).max(0.0) / total,
            100.0 * length / total,
        );
        let track = format!(
            "<div class=\"bar {}\" style=\"margin-left:{:.2}%;width:{width:.2}%\"></div>",
            bar.class,
            left.min(99.5)
        );
        format!("<tr><td>{}<td>{}<td class=track>{track}\n", escaped(&bar.label), seconds(bar.millis))
    };
    format!(
        "<p>{total:.1} s from {}</p><table>{}</table>",
        first.time.strftime("%F %T UTC"),
        bars.iter().map(row).collect::<String>()
    )
}

/// Steps in rows by their depth. A plan lists each step after all that it needs.
fn drawing(plan: &Plan, bars: &[Bar]) -> String {
    let (edges, mut depths) = (graph::edges(plan), vec![0; plan.steps.len()]);
    edges.iter().for_each(|(from, to)| depths[*to] = depths[*to].max(depths[*from] + 1));
    let mut widths = IndexMap::<usize, usize>::new();
    let place = |depth: &usize| {
        let column = widths.entry(*depth).and_modify(|column| *column += 1).or_default();
        (*column * PITCH.0 + 3, depth * PITCH.1 + 3)
    };
    let places: Vec<(usize, usize)> = depths.iter().map(place).collect();
    let mut shapes = String::new();
    for (from, to) in edges {
        let ((x1, y1), (x2, y2)) =
            ((places[from].0 + BOX.0 / 2, places[from].1 + BOX.1), (places[to].0 + BOX.0 / 2, places[to].1));
        // An edge that skips rows goes round the boxes in them.
        let around =
            if y2 > y1 + PITCH.1 { format!("L{} {}V{}", x1 + PITCH.0 / 2, y1 + 8, y2 - 8) } else { String::new() };
        shapes += &format!("<path d=\"M{x1} {y1}{around}L{x2} {y2}\"/>");
    }
    for (step, (x, y)) in plan.steps.iter().zip(&places) {
        let classes: Vec<&str> = bars.iter().filter(|bar| bar.step == step.id).map(|bar| bar.class).collect();
        let class =
            ["failed", "undone", "changed", "ok"].into_iter().find(|class| classes.contains(class)).unwrap_or("idle");
        let border = if step.effect.ends_the_way_back() { "final" } else { "" };
        let label: String = step.id.chars().take(30).collect();
        shapes += &format!(
            "<g class={class}><title>{}</title><rect class=\"{border}\" x={x} y={y} width={} height={} rx=\"4\"/><text x={} y={}>{}</text></g>\n",
            escaped(&super::plan::heading(step)),
            BOX.0,
            BOX.1,
            x + BOX.0 / 2,
            y + 18,
            escaped(&label)
        );
    }
    let (width, height) =
        places.iter().fold((0, 0), |(width, height), (x, y)| (width.max(x + PITCH.0), height.max(y + PITCH.1)));
    format!(
        "<div class=graph><svg width={width} height={height} role=img aria-label=\"The steps and their order\">{shapes}</svg></div>"
    )
}

/// Keeps the start and the end of long output. It is redacted first, since a cut could hide what gives a key away.
fn shortened(details: &str) -> String {
    const KEPT_BYTES: usize = 16 << 10;
    let details = terminal::safe(details);
    if details.len() <= 3 * KEPT_BYTES {
        return details;
    }
    let (head, tail) =
        (details.floor_char_boundary(KEPT_BYTES), details.floor_char_boundary(details.len() - KEPT_BYTES));
    format!(
        "{}\n[{} bytes are left out; `runbook audit show` has all]\n{}",
        &details[..head],
        tail - head,
        &details[tail..]
    )
}

fn log(records: &[Record]) -> String {
    let told = |record: &Record| {
        let entry = audit::entry(&record.event)?;
        let headline = format!("<time>{}</time>{}", record.time.strftime("%T"), escaped(&entry.headline));
        let open = if entry.details.contains("\n| ") || entry.headline.contains("FAILED") || record.seq == 1 {
            " open"
        } else {
            ""
        };
        Some(match entry.details.is_empty() {
            true => format!("<div class=event>{headline}</div>\n"),
            false => {
                format!(
                    "<details{open}><summary>{headline}</summary>{}</details>\n",
                    preformatted(&shortened(&entry.details))
                )
            }
        })
    };
    records.iter().filter_map(told).collect()
}

pub fn page(chain: &Chain, state: &RunState, status: &str) -> String {
    let (start, bars) = (&state.start, bars(&chain.records));
    let title = escaped(&format!("{}: {status} (run {})", start.plan.runbook, start.run));
    let integrity =
        chain.damage.as_ref().map_or(format!("The journal is intact. Its head is {}.", chain.head()), |damage| {
            format!("The journal is DAMAGED: {damage}.")
        });
    let cause = chain
        .records
        .iter()
        .rev()
        .find_map(|record| if let Event::RunEnded { fault, .. } = &record.event { Some(fault) } else { None });
    let overview = [
        format!("{}\n", super::plan::assignments(&start.plan.params)),
        cause.into_iter().flatten().map(|fault| super::faults("error", fault)).collect(),
        super::bullets("Changes that stand:", ending::changes(state)),
        super::bullets("Not undone:", &state.not_undone),
        super::bullets("Left for a person:", state.outstanding()),
    ];
    let key: String = [
        ("ok", "unchanged"),
        ("changed", "changed"),
        ("failed", "failed"),
        ("undone", "undone"),
        ("idle", "skipped or not run"),
    ]
    .map(|(class, meaning)| format!("<span class=\"key {class}\">■ {meaning}</span>"))
    .concat();
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <title>{title}</title><style>{}</style>\n<h1>{title}</h1><p>{}</p>{}\
         <h2>Graph</h2><p>{key} A thick border marks a step that cannot be undone.</p>{}<h2>Timeline</h2>{}<h2>Log</h2>{}</html>\n",
        include_str!("report.css"),
        escaped(&integrity),
        preformatted(overview.concat().trim_start()),
        drawing(&start.plan, &bars),
        timeline(&chain.records, &bars),
        log(&chain.records),
    )
}
