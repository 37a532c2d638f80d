//! Finds an API server's address in a setting's text. All of it is pure.

use crate::formats::address::Address;

const HTTPS_PORT: u16 = 443;
/// A host without a port means an API server where the setting's name, in letters alone, holds one of these.
const API_WORDS: [&str; 7] =
    ["servicehost", "apiserver", "apihost", "kubehost", "kuberneteshost", "kshost", "controlplane"];

/// The addresses that stop serving the API, and the one that takes their place.
pub struct Move {
    pub from: Vec<Address>,
    /// The cluster's own endpoint, if it is among them.
    pub endpoint: Option<Address>,
    pub to: Address,
}

/// A piece of text to replace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    pub old: String,
    pub new: String,
    /// Whether the port is set elsewhere, and has to change too.
    pub needs_port: bool,
}

impl Mention {
    /// For `sed -E`, with the boundaries that `Move::mentions` goes by.
    pub fn substitution(&self) -> String {
        let old = self.old.replace('.', r"\.").replace('[', r"\[");
        format!(r"s#(^|[^0-9A-Za-z.-]){old}([^0-9A-Za-z.:-]|$)#\1{}\2#g", self.new)
    }
}

fn is_of_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '.' | '-')
}

fn is_padding(character: char) -> bool {
    character.is_whitespace() || matches!(character, '"' | '\'')
}

/// Each whole occurrence of `needle` in the line: what stands before it, its own text, and what stands after it.
fn occurrences<'a>(line: &'a str, needle: &str) -> Vec<(&'a str, &'a str, &'a str)> {
    let lower = line.to_ascii_lowercase();
    let pieces = lower.match_indices(needle).map(|(at, _)| {
        let (before, rest) = line.split_at(at);
        let (text, after) = rest.split_at(needle.len());
        (before, text, after)
    });
    let is_whole = |(before, _, after): &(&str, &str, &str)| {
        !before.ends_with(is_of_a_name) && !after.starts_with(is_of_a_name) && !after.starts_with(':')
    };
    pieces.filter(is_whole).collect()
}

impl Move {
    /// `name` is the variable, key or flag that `text` is the value of.
    pub fn mentions(&self, name: &str, text: &str) -> Vec<Mention> {
        let mut found = Vec::new();
        for line in text.lines() {
            for old in self.from.iter().filter(|old| **old != self.to && !old.is_loopback()) {
                let mut add = |text: &str, new: String, needs_port| {
                    found.push(Mention { old: text.to_owned(), new, needs_port });
                };
                for (_, text, _) in occurrences(line, &old.to_string()) {
                    add(text, self.to.to_string(), false);
                }
                if let Some(url) = old.url().strip_suffix(&format!(":{HTTPS_PORT}")) {
                    for (_, text, _) in occurrences(line, url) {
                        add(text, self.to.url(), false);
                    }
                }
                for (before, text, after) in occurrences(line, &old.host) {
                    if old.host != self.to.host && self.means_the_api(old, name, before, after) {
                        add(text, self.to.host.clone(), old.port != self.to.port);
                    }
                }
            }
        }
        found
    }

    /// A node's address stands in many settings that have nothing to do with the API, such as NO_PROXY.
    fn means_the_api(&self, old: &Address, name: &str, before: &str, after: &str) -> bool {
        // A URL or an IPv6 address in brackets has a port of its own.
        if before.ends_with("//") || after.starts_with(']') {
            return false;
        }
        let lead = before.trim_end_matches(is_padding);
        let label = lead.trim_end_matches(['=', ':']).split_whitespace().next_back().unwrap_or(name);
        let letters: String = label.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_ascii_lowercase();
        let is_whole_value = (lead.is_empty() || lead.ends_with(['=', ':']))
            && after.trim_matches(|c| is_padding(c) || c == ',').is_empty();
        // A short name is also the Node's, and stands in selectors.
        let is_endpoint = self.endpoint.as_ref() == Some(old) && old.host.contains(['.', ':']);
        API_WORDS.iter().any(|word| letters.contains(word)) || is_endpoint && is_whole_value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        Address::parse(text).unwrap()
    }

    #[test]
    fn an_address_counts_only_where_it_means_the_api() {
        let from = ["10.0.0.1", "cp1", "fd00::1", "api.example:443"].map(address).to_vec();
        let change = Move { from, endpoint: Some(address("10.0.0.1")), to: address("10.0.0.2") };
        let cases = [
            ("KUBERNETES_SERVICE_HOST", "10.0.0.1", "10.0.0.1>10.0.0.2"),
            ("k8s-service-host", "CP1", "CP1>10.0.0.2"),
            ("K8S_HOST", "fd00::1", "fd00::1>10.0.0.2"),
            ("ANYTHING", "10.0.0.1", "10.0.0.1>10.0.0.2"),
            ("", "--master=https://10.0.0.1:6443/", "10.0.0.1:6443>10.0.0.2:6443"),
            ("config", "a: 1\nserver: \"https://[fd00::1]:6443\"\n", "[fd00::1]:6443>10.0.0.2:6443"),
            ("config", "é apiServerHost: cp1 # ours", "cp1>10.0.0.2"),
            ("URL", "https://api.example/healthz", "https://api.example>https://10.0.0.2:6443"),
            ("KUBERNETES_SERVICE_HOST", "10.0.0.11", ""),
            ("URL", "https://110.0.0.1:6443 https://10.0.0.1:64430 https://10.0.0.1/", ""),
            ("targets", "10.0.0.1:9100", ""),
            ("NO_PROXY", "localhost,10.0.0.1", ""),
            ("Corefile", "10.0.0.1 cp1", ""),
            ("selector", "kubernetes.io/hostname: cp1", ""),
        ];
        for (name, text, expected) in cases {
            let found: Vec<String> =
                change.mentions(name, text).iter().map(|it| format!("{}>{}", it.old, it.new)).collect();
            assert_eq!(found.join(" "), expected, "{name}={text}");
        }
    }
}
