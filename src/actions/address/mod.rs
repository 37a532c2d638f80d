//! The steps of change-address.

pub mod change;
pub mod find;
pub mod registered;
