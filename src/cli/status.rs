//! `runbook status`

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::exit::{Exit, Failure, Outcome};
use super::options::{self, Reading, WayIn};
use super::prepare::load_inventory;
use crate::cluster::Cluster;
use crate::cluster::survey::Purpose;
use crate::diagnose;
use crate::model::shell::quote;
use crate::model::to_value;
use crate::report::progress::Progress;
use crate::report::status::Status;
use crate::report::terminal;

/// With the time for asking peers, the answer comes within 10 s.
const PATIENCE: Duration = Duration::from_secs(7);

#[derive(Args)]
pub struct Arguments {
    /// The inventory
    #[arg(short, long, value_name = "FILE", value_parser = options::path)]
    inventory: PathBuf,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    way_in: WayIn,
}

pub async fn run(arguments: Arguments) -> Outcome {
    let inventory = load_inventory(&arguments.inventory)?;
    let (cluster, progress) = (Cluster::new(arguments.way_in.fleet(&inventory)?, Default::default()), Progress::new());
    progress.spin("status", "looking at the hosts");
    let mut survey = cluster.survey(Purpose::Triage { deadline: tokio::time::Instant::now() + PATIENCE }).await?;
    cluster.ask_around(&mut survey).await;
    progress.clear();
    let standing = survey.standing(&[]).map_err(Failure::refused)?;
    let findings = diagnose::findings(&survey, &standing);
    let flags = format!("-i {}{}", quote(&arguments.inventory.to_string_lossy()), arguments.way_in.as_flags());
    let status = Status::new(&survey, &standing, &findings, &flags);
    if arguments.reading.is_json() {
        terminal::json(&to_value(status), true);
    } else {
        terminal::out(&status.text());
    }
    Ok(if findings.is_empty() { Exit::Done } else { Exit::RolledBackOrFound })
}
