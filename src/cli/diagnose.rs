//! `runbook diagnose`

use std::path::PathBuf;

use clap::Args;

use super::exit::{Exit, Outcome};
use super::options::{self, Reading, WayIn};
use super::prepare::load_any_inventory;
use crate::cluster::Cluster;
use crate::model::to_value;
use crate::report::advice::Flags;
use crate::report::diagnosis::Report;
use crate::report::progress::Progress;
use crate::report::terminal;

#[derive(Args)]
pub struct Arguments {
    /// The inventory, or RKE's cluster.yml
    #[arg(short, long, value_name = "FILE", value_parser = options::path, required_unless_present = "kubeconfig")]
    inventory: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    way_in: WayIn,
}

pub async fn run(arguments: Arguments) -> Outcome {
    let inventory = load_any_inventory(arguments.inventory.as_deref())?;
    let (cluster, progress) = (Cluster::new(arguments.way_in.fleet(&inventory)?, Default::default()), Progress::new());
    progress.spin("diagnose", "looking at the cluster");
    let examination = Box::pin(cluster.examine()).await;
    progress.clear();
    let diagnosis = crate::diagnose::diagnose(&examination);
    let all = arguments.way_in.as_flags(arguments.inventory.as_deref());
    let kubeconfig = cluster.fleet.kubeconfig.as_ref().filter(|_| examination.is_through_kubeconfig);
    let flags = Flags { api: kubeconfig.map_or(all.clone(), |kubeconfig| kubeconfig.source.as_flags()), all };
    let report = Report::new(&diagnosis, &flags);
    if arguments.reading.is_json() {
        terminal::json(&to_value(report), true);
    } else {
        terminal::out(&report.text());
    }
    Ok(if diagnosis.findings.is_empty() { Exit::Done } else { Exit::RolledBackOrFound })
}
