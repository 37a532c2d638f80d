//! What a task tells the operator while it works. None of it is journalled.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity<'a> {
    /// What it is doing or waiting for.
    Status(&'a str),
    /// Whole lines that its command has printed, already masked.
    Output(&'a str),
    Transfer {
        what: &'a str,
        done_bytes: u64,
        total_bytes: u64,
    },
}
