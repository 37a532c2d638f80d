//! Actions on one host.

pub mod command;
pub mod file;
pub mod reboot;
pub mod set_aside;
pub mod static_pod;
pub mod systemd;
pub mod user;
pub mod wait;
pub mod write_file;

// What a unit or a static pod should be. No doc comment, as each argument describes it.
#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum State {
    Started,
    Stopped,
    Restarted,
}
