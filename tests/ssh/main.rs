//! The engine over a real sshd on loopback. `make test` runs these.

mod access;
mod audit;
mod config;
mod copies;
mod dead_ends;
mod engine;
mod harness;
mod host_keys;
mod inventories;
mod jumps;
mod layouts;
mod limits;
mod localhost;
mod lock;
mod output;
mod plans;
mod prune;
mod recovery;
mod secret_chains;
mod secrets;
mod steps;
#[path = "../support/mod.rs"]
mod support;
mod values;
