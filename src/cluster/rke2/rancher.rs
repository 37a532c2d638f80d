//! What a host gets when it asks Rancher what the agents ask.

use crate::cluster::facts::{local_clock, read_sections};
use crate::model::fault::Result;
use crate::transport::host::Host;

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

pub(super) async fn ask(host: &Host, url: &str, ca: &str) -> Result<Answer> {
    let sections =
        read_sections(host, include_str!("rancher.sh"), &[("url", url.trim_end_matches('/')), ("ca", ca)]).await?;
    let first_line = |name: &str| sections.get(name)?.lines().next().map(str::to_owned).filter(|line| !line.is_empty());
    let ping = sections.get("ping").map_or("", |text| text.trim());
    if !ping.ends_with("\npong") {
        let said = ping.lines().find(|line| line.starts_with("curl: ")).unwrap_or("something else answers there");
        return Ok(Answer::Silence(said.to_owned()));
    }
    let date = ping
        .lines()
        .rev()
        .find_map(|line| Some(line.split_once(": ").filter(|(name, _)| name.eq_ignore_ascii_case("date"))?.1));
    let date = date.and_then(|date| jiff::fmt::rfc2822::parse(date.trim()).ok());
    Ok(Answer::Pong {
        checksum: first_line("checksum"),
        distrust: first_line("distrust"),
        clock_offset: date.map(|date| date.timestamp().as_second() as f64 - local_clock()),
    })
}
