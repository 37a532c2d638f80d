//! Plans, runs, resumes and undoes the dangerous operations of a self-managed Kubernetes cluster.
//!
//! The interface is the `runbook` command. docs/architecture.md describes the modules and their order.

mod actions;
mod cli;
mod cluster;
mod decide;
mod diagnose;
mod engine;
mod formats;
mod inventory;
mod journal;
mod layout;
mod local;
mod model;
mod operations;
mod report;
mod shell;
mod spec;
mod transport;

pub use cli::main;
