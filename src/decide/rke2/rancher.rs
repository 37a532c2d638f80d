//! What a host gets when it asks Rancher what the agents ask.

use crate::formats::sections::Sections;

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

impl Answer {
    /// `now` is this machine's clock, in seconds since 1970.
    pub fn parse(sections: &Sections, now: f64) -> Self {
        let first_line =
            |name: &str| sections.get(name)?.lines().next().map(str::to_owned).filter(|line| !line.is_empty());
        let ping = sections.text("ping");
        if !ping.ends_with("\npong") {
            let said = ping.lines().find(|line| line.starts_with("curl: ")).unwrap_or("something else answers there");
            return Self::Silence(said.to_owned());
        }
        let mut headers = ping.lines().rev().filter_map(|line| line.split_once(": "));
        let date = headers.find(|(name, _)| name.eq_ignore_ascii_case("date"));
        let date = date.and_then(|(_, date)| jiff::fmt::rfc2822::parse(date.trim()).ok());
        Self::Pong {
            checksum: first_line("checksum"),
            distrust: first_line("distrust"),
            clock_offset: date.map(|date| date.timestamp().as_second() as f64 - now),
        }
    }
}
