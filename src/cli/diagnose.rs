//! `runbook diagnose`

use clap::Args;

use super::exit::{Exit, Outcome};
use super::inspection::{InspectionArgs, inspect};
use crate::cluster::collect::diagnostic_data;
use crate::diagnose::checks::{self, Verdict};
use crate::model::to_value;
use crate::report::advice::Flags;
use crate::report::diagnosis::Report;
use crate::report::terminal;

#[derive(Args)]
#[command(mut_arg("inventory", |it| it.required_unless_present("kubeconfig")))]
pub struct Arguments {
    #[command(flatten)]
    arguments: InspectionArgs,
}

pub async fn run(Arguments { arguments }: Arguments) -> Outcome {
    let cluster = arguments.cluster()?;
    let data = inspect(&cluster, "checking the cluster", async || diagnostic_data::read(&cluster).await).await?;
    let diagnosis = checks::diagnose(&data);
    let all = arguments.as_flags();
    let kubeconfig = cluster.fleet.kubeconfig.as_ref().filter(|_| data.is_through_kubeconfig);
    let flags = Flags { api: kubeconfig.map_or(all.clone(), |kubeconfig| kubeconfig.source.as_flags()), all };
    let report = Report::new(&diagnosis, &flags);
    if arguments.output.is_json() {
        terminal::json(&to_value(report), true);
    } else {
        terminal::out(&report.text(terminal::out_width()));
    }
    Ok(match diagnosis.verdict() {
        Verdict::Found => Exit::RolledBackOrFound,
        Verdict::Inconclusive => Exit::Refused,
        Verdict::Clean => Exit::Done,
    })
}
