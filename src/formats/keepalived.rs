//! keepalived.conf, as far as a copy on another host depends on it.

use std::net::IpAddr;
use std::sync::LazyLock;

use regex::Regex;

static MASTER_STATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?im)^([^#!\n]*\bstate\s+)MASTER\b").expect("the pattern is valid"));

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Config {
    pub virtual_addresses: Vec<IpAddr>,
    pub interfaces: Vec<String>,
    /// The programs that it runs as checks and on a change of state.
    pub scripts: Vec<String>,
    /// The lowest of its instances' priorities.
    pub priority: Option<u8>,
    /// Whether it holds the host's own address or lists its peers, as unicast does.
    pub names_hosts: bool,
    pub has_includes: bool,
}

impl Config {
    pub fn parse(text: &str) -> Self {
        let without_comments: Vec<&str> = text.lines().filter_map(|line| line.split(['#', '!']).next()).collect();
        let spaced = without_comments.join("\n").replace('{', " { ").replace('}', " } ").replace(['"', '\''], " ");
        let words: Vec<&str> = spaced.split_whitespace().collect();
        let mut config = Self::default();
        let mut is_in_addresses = false;
        for pair in words.windows(2) {
            let &[word, next] = pair else { continue };
            match word {
                "virtual_ipaddress" | "virtual_ipaddress_excluded" => is_in_addresses = true,
                "}" => is_in_addresses = false,
                "interface" | "dev" => config.interfaces.push(next.to_owned()),
                "priority" => config.priority = config.priority.into_iter().chain(next.parse().ok()).min(),
                "unicast_peer" | "unicast_src_ip" | "mcast_src_ip" => config.names_hosts = true,
                _ if word.starts_with("include") => config.has_includes = true,
                _ if (word == "script" || word.starts_with("notify")) && next.starts_with('/') => {
                    config.scripts.push(next.to_owned());
                }
                _ if is_in_addresses => config.virtual_addresses.extend(without_prefix_length(word)),
                _ => {}
            }
        }
        config
    }
}

fn without_prefix_length(word: &str) -> Option<IpAddr> {
    word.split('/').next()?.parse().ok()
}

/// A host that starts as MASTER takes the address before any election.
pub fn as_backup(text: &str) -> String {
    MASTER_STATE.replace_all(text, "${1}BACKUP").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "! state MASTER\r
vrrp_script check { script \"/etc/keepalived/check.sh 6443\" }\r
vrrp_instance api {\r
  state MASTER # the first node\r
  interface ens3\r
  priority 101\r
  # unicast_peer { 10.0.0.2 }\r
  virtual_ipaddress{\r
    10.0.0.100/24 dev ens4\r
  }\r
  mcast_src_ip 10.0.0.1\r
}\r
";

    #[test]
    fn the_settings_are_read_and_comments_are_not() {
        let expected = Config {
            virtual_addresses: vec!["10.0.0.100".parse().unwrap()],
            interfaces: vec!["ens3".into(), "ens4".into()],
            scripts: vec!["/etc/keepalived/check.sh".into()],
            priority: Some(101),
            names_hosts: true,
            has_includes: false,
        };
        assert_eq!(Config::parse(CONFIG), expected);
        assert!(!Config::parse(&CONFIG.replace("mcast_src_ip", "#")).names_hosts);
    }

    #[test]
    fn a_copy_differs_only_in_its_first_state() {
        assert_eq!(as_backup(CONFIG), CONFIG.replace("state MASTER #", "state BACKUP #"));
    }
}
