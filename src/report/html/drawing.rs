//! Lays a plan's steps out in rows, by their depth.

use std::collections::HashMap;

use serde::Serialize;

use super::timeline::{Bar, Status};
use crate::model::plan::Plan;
use crate::report::terminal::safe;
use crate::report::{graph, plan::heading};

const BOX_WIDTH: usize = 210;
const BOX_HEIGHT: usize = 26;
const COLUMN_WIDTH: usize = 230;
const ROW_HEIGHT: usize = 42;
const MARGIN: usize = 3;
const LONGEST_LABEL: usize = 30;

#[derive(Serialize)]
pub struct Drawing {
    width: usize,
    height: usize,
    box_width: usize,
    box_height: usize,
    steps: Vec<StepBox>,
    /// As SVG path data.
    edges: Vec<String>,
}

#[derive(Serialize)]
struct StepBox {
    x: usize,
    y: usize,
    label: String,
    title: String,
    status: Status,
    is_final: bool,
}

impl Drawing {
    pub fn of(plan: &Plan, bars: &[Bar]) -> Self {
        let edges = graph::edges(plan);
        // One pass is enough, since a plan lists each step after all that it needs.
        let mut rows = vec![0; plan.steps.len()];
        for &(from, to) in &edges {
            rows[to] = rows[to].max(rows[from] + 1);
        }
        let mut next_column = HashMap::<usize, usize>::new();
        let mut steps = Vec::new();
        for (step, row) in plan.steps.iter().zip(rows) {
            let column = next_column.entry(row).or_default();
            let statuses = bars.iter().filter(|bar| bar.step == step.id).map(|bar| bar.status);
            steps.push(StepBox {
                x: *column * COLUMN_WIDTH + MARGIN,
                y: row * ROW_HEIGHT + MARGIN,
                label: safe(&step.id).chars().take(LONGEST_LABEL).collect(),
                title: safe(&heading(step)),
                status: statuses.min().unwrap_or(Status::Idle),
                is_final: step.effect.ends_the_way_back(),
            });
            *column += 1;
        }
        Self {
            width: steps.iter().map(|step| step.x + COLUMN_WIDTH).max().unwrap_or(0),
            height: steps.iter().map(|step| step.y + ROW_HEIGHT).max().unwrap_or(0),
            box_width: BOX_WIDTH,
            box_height: BOX_HEIGHT,
            edges: edges.iter().map(|&(from, to)| path(&steps[from], &steps[to])).collect(),
            steps,
        }
    }
}

fn path(from: &StepBox, to: &StepBox) -> String {
    let start_x = from.x + BOX_WIDTH / 2;
    let start_y = from.y + BOX_HEIGHT;
    let mut path = format!("M{start_x} {start_y}");
    // An edge that skips rows goes round the boxes in them.
    if to.y > start_y + ROW_HEIGHT {
        path += &format!("L{} {}V{}", start_x + COLUMN_WIDTH / 2, start_y + 8, to.y - 8);
    }
    path + &format!("L{} {}", to.x + BOX_WIDTH / 2, to.y)
}
