//! The engine over a real sshd on loopback. `make test` runs these.

mod access;
mod audit;
mod engine;
mod harness;
mod lock;
mod plans;
mod recovery;
mod secrets;
#[path = "../support/mod.rs"]
mod support;
