//! What `status` and `diagnose` share: their flags, and reading a cluster without a runbook.

use clap::Args;

use super::connection::ConnectionArgs;
use super::exit::{Failure, Outcome};
use super::inventories::Inventories;
use super::options::OutputArgs;
use super::ssh_prompts;
use crate::cluster::Cluster;
use crate::model::fault::Result;
use crate::report::progress::Progress;

#[derive(Args)]
pub struct InspectionArgs {
    #[command(flatten)]
    inventories: Inventories,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl InspectionArgs {
    /// Nothing is connected to until it is first used.
    pub fn cluster(&self) -> Result<Cluster> {
        let inventory = self.inventories.load()?;
        Ok(Cluster::new(self.connection.fleet(&inventory, None)?, Default::default()))
    }

    /// The flags that another command needs to reach the same cluster.
    pub fn as_flags(&self) -> String {
        self.connection.as_flags(&self.inventories)
    }
}

/// Shows `label` beside a spinner while `read` runs.
pub async fn inspect<T>(cluster: &Cluster, label: &str, read: impl AsyncFn() -> Result<T>) -> Outcome<T> {
    let progress = Progress::new(false);
    progress.spin("inspect", label);
    ssh_prompts::retry_with_answers(cluster, &progress, read).await.map_err(Failure::refused)
}
