//! Files and programs on the operator's machine.

pub mod encryption;
pub mod file;
pub mod program;

/// The most that is read from one file or one program.
const LARGEST: u64 = 32 << 20;
