//! `runbook status`

use std::time::Duration;

use clap::Args;

use super::exit::{Exit, Outcome};
use super::inspection::{InspectionArgs, inspect};
use crate::cluster::collect::{diagnostic_data, installations};
use crate::diagnose;
use crate::model::to_value;
use crate::report::advice::Flags;
use crate::report::status::Status;
use crate::report::terminal;

/// With the time for asking peers, the answer comes within 10 s.
const TIMEOUT: Duration = Duration::from_secs(7);

#[derive(Args)]
#[command(mut_arg("inventory", |it| it.required(true)))]
pub struct Arguments {
    #[command(flatten)]
    arguments: InspectionArgs,
}

pub async fn run(Arguments { arguments }: Arguments) -> Outcome {
    let cluster = arguments.cluster()?;
    let read = async || {
        let (installations, triage) = futures::join!(
            installations::read(&cluster, cluster.hosts(), TIMEOUT),
            diagnostic_data::triage(&cluster, tokio::time::Instant::now() + TIMEOUT)
        );
        installations.require_some_kubeadm().and(triage)
    };
    let (survey, assessment) = inspect(&cluster, "checking the hosts", read).await?;
    let findings = diagnose::findings(&survey, &assessment);
    let all = arguments.as_flags();
    let flags = Flags { api: all.clone(), all };
    let status = Status::new(&survey, &assessment, &findings, &flags);
    if arguments.output.is_json() {
        terminal::json(&to_value(status), true);
    } else {
        terminal::out(&status.text(terminal::out_width()));
    }
    Ok(if findings.is_empty() { Exit::Done } else { Exit::RolledBackOrFound })
}
