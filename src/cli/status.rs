//! `runbook status`

use std::time::Duration;

use clap::Args;

use super::connection::ConnectionArgs;
use super::exit::{Exit, Failure, Outcome};
use super::inventories::Inventories;
use super::options::OutputArgs;
use super::ssh_prompts;
use crate::cluster::Cluster;
use crate::cluster::collect::{diagnostic_data, installations};
use crate::diagnose;
use crate::model::to_value;
use crate::report::advice::Flags;
use crate::report::progress::Progress;
use crate::report::status::Status;
use crate::report::terminal;

/// With the time for asking peers, the answer comes within 10 s.
const TIMEOUT: Duration = Duration::from_secs(7);

#[derive(Args)]
#[command(mut_arg("inventory", |it| it.required(true)))]
pub struct Arguments {
    #[command(flatten)]
    inventories: Inventories,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub async fn run(arguments: Arguments) -> Outcome {
    let inventory = arguments.inventories.load()?;
    let (cluster, progress) =
        (Cluster::new(arguments.connection.fleet(&inventory)?, Default::default()), Progress::new());
    progress.spin("status", "looking at the hosts");
    let triage = ssh_prompts::retry_with_answers(&cluster, &progress, async || {
        let (installations, triage) = futures::join!(
            installations::read(&cluster, cluster.hosts(), TIMEOUT),
            diagnostic_data::triage(&cluster, tokio::time::Instant::now() + TIMEOUT)
        );
        installations.require_some_kubeadm().and(triage)
    })
    .await;
    let (survey, assessment) = triage.map_err(Failure::refused)?;
    let findings = diagnose::findings(&survey, &assessment);
    let all = arguments.connection.as_flags(&arguments.inventories);
    let flags = Flags { api: all.clone(), all };
    let status = Status::new(&survey, &assessment, &findings, &flags);
    if arguments.output.is_json() {
        terminal::json(&to_value(status), true);
    } else {
        terminal::out(&status.text());
    }
    Ok(if findings.is_empty() { Exit::Done } else { Exit::RolledBackOrFound })
}
