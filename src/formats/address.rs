//! A server's host and port.

use std::fmt;

use crate::model::fault::{Fault, Result};

pub const API_PORT: u16 = 6443;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A lower-case name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads a URL, `host:port` or a bare host. A URL's port defaults by its scheme, the others' to the API's.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if let Ok(address) = text.parse::<std::net::IpAddr>() {
            return Ok(Self { host: address.to_string(), port: API_PORT });
        }
        let url = url::Url::parse(&if text.contains("://") { text.to_owned() } else { format!("tcp://{text}") }).ok();
        let address = url.filter(|url| matches!(url.path(), "" | "/") && url.username().is_empty()).and_then(|url| {
            let host = url.host_str()?.trim_matches(['[', ']']).to_lowercase();
            Some(Self { host, port: url.port_or_known_default().unwrap_or(API_PORT) })
        });
        address.ok_or_else(|| Fault::new(format!("`{text}` is not an address")).hint("write it as HOST or HOST:PORT"))
    }

    pub fn url(&self) -> String {
        format!("https://{self}")
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.host)
    }
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

/// What a host gets when it tries to open a TCP connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Open,
    Closed,
    Silent,
}

pub fn is_anywhere(host: &str) -> bool {
    is_loopback(host) || matches!(host, "" | "0.0.0.0" | "::")
}

/// An address or a list of URLs, with `own` for each host that is not loopback or a wildcard.
pub fn moved(value: &str, own: &str) -> String {
    let one = |item: &str| match (item.split_once("://"), Address::parse(item)) {
        (_, Ok(old)) if is_anywhere(&old.host) => item.to_owned(),
        (Some((scheme, _)), Ok(old)) => format!("{scheme}://{}", Address { host: own.to_owned(), ..old }),
        (None, Ok(_)) => own.to_owned(),
        (_, Err(_)) => item.to_owned(),
    };
    value.split(',').map(one).collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_parsed_not_matched_as_text() {
        for (text, shown) in [
            ("https://LB.example", "lb.example:443"),
            ("10.0.0.1", "10.0.0.1:6443"),
            ("fd00::1", "[fd00::1]:6443"),
            ("[fd00::1]:1", "[fd00::1]:1"),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), shown);
        }
        assert!(["", "a b", "a:b", "a/b"].iter().all(|text| Address::parse(text).is_err()));
    }
}
