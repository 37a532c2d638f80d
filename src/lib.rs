//! Plans, runs, resumes and undoes the dangerous operations of a self-managed Kubernetes cluster.
//!
//! The interface is the `runbook` command. Each module imports only from those listed after it:
//! `cli`, `report`, `engine`, `actions`, `cluster`, `transport` and `journal`, `spec`, `inventory`, `model`.

mod actions;
mod cli;
mod cluster;
mod diagnose;
mod engine;
mod inventory;
mod journal;
mod model;
mod report;
mod spec;
mod transport;

pub use cli::main;
