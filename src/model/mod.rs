//! The data that every other layer shares. Nothing here opens a file, starts a process or uses the network.

pub mod activity;
pub mod digest;
pub mod document;
pub mod duration;
pub mod etcd;
pub mod fault;
pub mod impact;
pub mod literal;
pub mod name;
pub mod plan;
pub mod request;
pub mod secrets;
pub mod shell;
pub mod template;
pub mod text;
pub mod traced;
pub mod work;
pub mod yaml;

pub use serde_json::Value;

/// An ordered mapping of names to values.
pub type Fields = serde_json::Map<String, Value>;

/// Locks a mutex whose data stays valid even if a holder panicked.
pub fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The value as JSON. Every type in this crate has string keys, so this cannot fail.
pub fn to_value(value: impl serde::Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// The same cases on every run, so that a failure can be had again.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
