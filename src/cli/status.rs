//! `runbook status`

use std::time::Duration;

use clap::Args;

use super::exit::{Exit, Outcome};
use super::inspection::{InspectionArgs, inspect};
use crate::cluster::collect::{health, installations};
use crate::diagnose;
use crate::model::to_value;
use crate::report::advice::Flags;
use crate::report::status::Status;
use crate::report::terminal;

/// Asking the peers and the API adds up to 2.6 s. The rest of the promised 10 s is for starting and ending.
const TIMEOUT: Duration = Duration::from_millis(6400);

#[derive(Args)]
#[command(mut_arg("inventory", |it| it.required(true)))]
pub struct Arguments {
    #[command(flatten)]
    arguments: InspectionArgs,
}

pub async fn run(Arguments { arguments }: Arguments) -> Outcome {
    let cluster = arguments.cluster()?;
    let read = async || {
        let (installations, health) = futures::join!(
            installations::read(&cluster, cluster.hosts(), TIMEOUT),
            health::read(&cluster, tokio::time::Instant::now() + TIMEOUT)
        );
        installations.require_some_kubeadm().and(health)
    };
    let health = inspect(&cluster, "checking the hosts", read).await?;
    let findings = diagnose::findings(&health);
    let all = arguments.as_flags();
    let flags = Flags { api: all.clone(), all };
    let status = Status::new(&health, &findings, &flags);
    if arguments.output.is_json() {
        terminal::json(&to_value(status), true);
    } else {
        terminal::out(&status.text(terminal::out_width()));
    }
    Ok(match (findings.is_empty(), health.is_complete()) {
        (false, _) => Exit::RolledBackOrFound,
        (true, false) => Exit::Refused,
        (true, true) => Exit::Done,
    })
}
