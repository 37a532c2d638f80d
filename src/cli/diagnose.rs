//! `runbook diagnose`

use clap::Args;

use super::connection::ConnectionArgs;
use super::exit::{Exit, Failure, Outcome};
use super::inventories::Inventories;
use super::options::OutputArgs;
use super::ssh_prompts;
use crate::cluster::Cluster;
use crate::cluster::collect::diagnostic_data;
use crate::diagnose::checks::{self, Verdict};
use crate::model::to_value;
use crate::report::advice::Flags;
use crate::report::diagnosis::Report;
use crate::report::progress::Progress;
use crate::report::terminal;

#[derive(Args)]
#[command(mut_arg("inventory", |it| it.required_unless_present("kubeconfig")))]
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
    progress.spin("diagnose", "looking at the cluster");
    let data =
        ssh_prompts::retry_with_answers(&cluster, &progress, async || diagnostic_data::read(&cluster).await).await;
    let data = data.map_err(Failure::refused)?;
    let diagnosis = checks::diagnose(&data);
    let all = arguments.connection.as_flags(&arguments.inventories);
    let kubeconfig = cluster.fleet.kubeconfig.as_ref().filter(|_| data.is_through_kubeconfig);
    let flags = Flags { api: kubeconfig.map_or(all.clone(), |kubeconfig| kubeconfig.source.as_flags()), all };
    let report = Report::new(&diagnosis, &flags);
    if arguments.output.is_json() {
        terminal::json(&to_value(report), true);
    } else {
        terminal::out(&report.text());
    }
    Ok(match diagnosis.verdict() {
        Verdict::Found => Exit::RolledBackOrFound,
        Verdict::Inconclusive => Exit::Refused,
        Verdict::Clean => Exit::Done,
    })
}
