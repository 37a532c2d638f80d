//! What a host gets when it asks Rancher what the agents ask.

#[derive(Clone, Debug)]
pub enum Answer {
    /// With what came instead of `pong`.
    Silence(String),
    Pong {
        /// Of the bytes at /cacerts.
        checksum: Option<String>,
        /// Why its certificate does not verify, if it does not.
        distrust: Option<String>,
        /// How many seconds its clock is ahead of this machine's.
        clock_offset: Option<f64>,
    },
}
