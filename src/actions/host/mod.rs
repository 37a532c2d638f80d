//! Actions on one host.

pub mod command;
pub(super) mod file;
pub(super) mod reboot;
pub(super) mod static_pod;
pub(super) mod systemd;
pub(super) mod wait;

// What a unit or a static pod should be. No doc comment, as each argument describes it.
#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum State {
    Started,
    Stopped,
    Restarted,
}
