//! Rewrites the settings that name an API endpoint, leaving every other line alone.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::address::Address;
use super::certificate::key_pins;

/// Where clients should go, and where they must no longer go.
pub struct Redirect<'a> {
    pub to: &'a Address,
    /// Hosts, or `host:port` pairs where only that port is given up.
    pub from: &'a [String],
}

/// The value of `key`, if this line of YAML sets it.
fn value_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let value = line.trim_start().trim_start_matches("- ").strip_prefix(key)?.strip_prefix(':')?;
    Some(value.split(" #").next()?.trim())
}

fn unquoted(value: &str) -> &str {
    value.trim_matches(['"', '\''])
}

fn rewrite(text: &str, key: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    let edit = |line: &str| {
        let value = value_of(line, key)?;
        let new = replacement(unquoted(value))?;
        let (head, tail) = line.split_once(':')?;
        Some(format!("{head}: {new}{}", tail.trim_start_matches([' ', '\t']).strip_prefix(value)?))
    };
    text.split_inclusive('\n').map(|line| edit(line).unwrap_or(line.to_owned())).collect()
}

pub fn servers(kubeconfig: &str) -> Vec<Address> {
    kubeconfig.lines().filter_map(|line| Address::parse(unquoted(value_of(line, "server")?)).ok()).collect()
}

impl Redirect<'_> {
    pub fn is_stale(&self, server: &Address) -> bool {
        server != self.to && (self.from.contains(&server.host) || self.from.contains(&server.to_string()))
    }

    pub fn kubeconfig(&self, text: &str) -> String {
        rewrite(text, "server", |server| {
            Address::parse(server).is_ok_and(|server| self.is_stale(&server)).then(|| self.to.url())
        })
    }

    /// A join trusts this kubeconfig and goes wherever it says, so its CA is mended along with its server.
    pub fn cluster_info(&self, text: &str, ca: &str) -> String {
        rewrite(&self.kubeconfig(text), "certificate-authority-data", |encoded| {
            let held = key_pins(&String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()));
            (!key_pins(ca).iter().all(|pin| held.contains(pin))).then(|| BASE64_STANDARD.encode(ca))
        })
    }

    /// kubeadm refuses a control-plane join while there is no endpoint, so a missing one is added.
    pub fn cluster_configuration(&self, text: &str) -> String {
        const KEY: &str = "controlPlaneEndpoint";
        let endpoint = if self.to.host.contains(':') { format!("'{}'", self.to) } else { self.to.to_string() };
        if !text.lines().any(|line| value_of(line, KEY).is_some()) {
            return format!("{}\n{KEY}: {endpoint}\n", text.trim_end());
        }
        rewrite(text, KEY, |current| {
            (!Address::parse(current).is_ok_and(|current| !self.is_stale(&current))).then(|| endpoint.clone())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_stale_addresses_are_rewritten() {
        let redirect = Redirect { to: &Address::parse("10.0.0.2").unwrap(), from: &["10.0.0.1".to_owned()] };
        assert_eq!(
            redirect.kubeconfig(
                "  server: \"https://10.0.0.1:6443\" # a\r\n  server: https://10.0.0.11:6443\nname: 10.0.0.1\n"
            ),
            "  server: https://10.0.0.2:6443 # a\r\n  server: https://10.0.0.11:6443\nname: 10.0.0.1\n"
        );
        for before in ["a: 1\n", "a: 1\ncontrolPlaneEndpoint: \"\"\n", "a: 1\ncontrolPlaneEndpoint: 10.0.0.1\n"] {
            assert_eq!(redirect.cluster_configuration(before), "a: 1\ncontrolPlaneEndpoint: 10.0.0.2:6443\n");
        }
        assert_eq!(redirect.cluster_configuration("controlPlaneEndpoint: lb:443\n"), "controlPlaneEndpoint: lb:443\n");
    }
}
