//! Edits of the lists of servers that Kubespray writes out in full. Every other line stays as it is.

use super::address::Address;

/// The address on a `server` line of nginx's or HAProxy's configuration.
fn upstream(_: usize, line: &str) -> Option<&str> {
    let mut words = line.split('#').next()?.split([' ', '\t', ';', '\r', '\n']).filter(|word| !word.is_empty());
    words.next().filter(|word| *word == "server")?;
    words.take(2).find(|word| word.contains(':') && address(word).is_some())
}

pub fn upstreams(config: &str) -> Vec<Address> {
    config.lines().filter_map(|line| address(upstream(0, line)?)).collect()
}

/// The servers that leave a list, and those that enter it. One that does both stays.
pub struct ServerListChange<'a> {
    /// Names and addresses, or `host:port` pairs where only that port leaves.
    pub drop: &'a [String],
    /// Each as the list would write it.
    pub add: &'a [String],
}

/// The address in `URL`, `NAME=URL` or `HOST:PORT`.
fn address(item: &str) -> Option<Address> {
    Address::parse(item.rsplit('=').next()?.trim_matches(['"', '\''])).ok()
}

impl ServerListChange<'_> {
    pub fn drops(&self, item: &str) -> bool {
        let is_added = self.add.iter().any(|added| added == item.trim_matches(['"', '\'']));
        !is_added
            && address(item)
                .is_some_and(|server| self.drop.contains(&server.host) || self.drop.contains(&server.to_string()))
    }

    fn missing<'a>(&'a self, items: &[&str]) -> Vec<&'a str> {
        let kept: Vec<_> = items.iter().filter(|item| !self.drops(item)).map(|item| address(item)).collect();
        self.add.iter().map(String::as_str).filter(|added| !kept.contains(&address(added))).collect()
    }

    /// A list with commas, such as `--etcd-servers`.
    pub fn commas(&self, list: &str) -> String {
        let items: Vec<&str> = list.split(',').filter(|item| !item.is_empty()).collect();
        let kept = items.iter().copied().filter(|item| !self.drops(item));
        kept.chain(self.missing(&items)).collect::<Vec<_>>().join(",")
    }

    /// The lines for which `item` gives a server. New ones follow the last, made by `line` in its likeness.
    /// A list is never emptied.
    fn lines(
        &self,
        text: &str,
        item: impl Fn(usize, &str) -> Option<&str>,
        line: impl Fn(&str, &str) -> String,
    ) -> String {
        let lines: Vec<(&str, Option<&str>)> =
            text.split_inclusive('\n').enumerate().map(|(at, line)| (line, item(at, line))).collect();
        let items: Vec<&str> = lines.iter().filter_map(|(_, item)| *item).collect();
        let (missing, last) = (self.missing(&items), lines.iter().rposition(|(_, item)| item.is_some()));
        if missing.is_empty() && items.iter().all(|item| self.drops(item)) {
            return text.to_owned();
        }
        let mut edited = String::new();
        for (at, (text, item)) in lines.into_iter().enumerate() {
            edited.extend((!item.is_some_and(|item| self.drops(item))).then_some(text));
            for added in missing.iter().filter(|_| Some(at) == last) {
                edited.extend((!edited.is_empty() && !edited.ends_with('\n')).then_some("\n"));
                edited += &line(text, added);
            }
        }
        edited
    }

    /// The `server` lines of nginx's or HAProxy's configuration.
    pub fn upstreams(&self, config: &str) -> String {
        self.lines(config, upstream, |model, added| {
            let (start, end) = upstream(0, model).and_then(|old| model.split_once(old)).unwrap_or_default();
            let (margin, name) = start.split_once("server").unwrap_or_default();
            // HAProxy wants a name of its own for each.
            let name = if name.trim().is_empty() { String::new() } else { added.replace(['[', ']'], "") + " " };
            format!("{margin}server {name}{added}{}\n", end.split('#').next().unwrap_or_default().trim_end())
        })
    }

    /// `etcd.external.endpoints` in kubeadm's ClusterConfiguration, as kubeadm writes it.
    pub fn external_endpoints(&self, config: &str) -> String {
        let lines: Vec<&str> = config.lines().map(str::trim).collect();
        let after = |key: &str, from: usize| Some(from + 1 + lines.get(from..)?.iter().position(|line| *line == key)?);
        let Some(first) = after("external:", 0).and_then(|at| after("endpoints:", at)) else {
            return config.to_owned();
        };
        let list = first..first + lines[first..].iter().take_while(|line| line.starts_with("- ")).count();
        self.lines(
            config,
            |at, line| line.trim().strip_prefix("- ").filter(|_| list.contains(&at)),
            |model, added| format!("{}- {added}\n", model.split('-').next().unwrap_or_default()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(how: impl Fn(&ServerListChange<'_>) -> String, add: &[&str]) -> String {
        let add: Vec<String> = add.iter().map(|item| (*item).to_owned()).collect();
        how(&ServerListChange { drop: &["10.0.0.1".to_owned()], add: &add })
    }

    #[test]
    fn only_whole_addresses_leave_and_a_rebuilt_host_stays_or_takes_its_new_name() {
        let urls =
            |list_change: &ServerListChange<'_>| list_change.commas("https://10.0.0.1:2379,https://10.0.0.11:2379");
        assert_eq!(edit(urls, &["https://10.0.0.4:2379"]), "https://10.0.0.11:2379,https://10.0.0.4:2379");
        assert_eq!(edit(urls, &["https://10.0.0.1:2379"]), "https://10.0.0.1:2379,https://10.0.0.11:2379");
        assert_eq!(urls(&ServerListChange { drop: &["10.0.0.1:2379".to_owned()], add: &[] }), "https://10.0.0.11:2379");
        let peers =
            |list_change: &ServerListChange<'_>| list_change.commas("a=https://10.0.0.1:2380,b=https://10.0.0.2:2380");
        assert_eq!(edit(peers, &["c=https://10.0.0.1:2380"]), "b=https://10.0.0.2:2380,c=https://10.0.0.1:2380");
    }

    #[test]
    fn upstreams_of_nginx_and_haproxy_keep_their_form_and_never_run_out() {
        let nginx = "upstream api {\n  server 10.0.0.1:6443; # first\n}\nserver {\n  listen 127.0.0.1:6443;\n}\n";
        assert_eq!(edit(|it| it.upstreams(nginx), &[]), nginx);
        assert_eq!(
            edit(|it| it.upstreams(nginx), &["[fd00::4]:6443"]),
            nginx.replace("10.0.0.1:6443; # first", "[fd00::4]:6443;")
        );
        assert_eq!(
            edit(
                |it| it.upstreams("  server a 10.0.0.1:6443 check\n  server b 10.0.0.2:6443 check"),
                &["10.0.0.4:6443"]
            ),
            "  server b 10.0.0.2:6443 check\n  server 10.0.0.4:6443 10.0.0.4:6443 check\n"
        );
    }

    #[test]
    fn only_the_external_endpoints_of_a_configuration_change() {
        let config = |servers: &str| {
            format!(
                "apiServer:\n  certSANs:\n  - 10.0.0.1\netcd:\n  external:\n    endpoints:\n{servers}    keyFile: k\n"
            )
        };
        let before = config("    - https://10.0.0.1:2379\n    - https://10.0.0.2:2379\n");
        assert_eq!(
            edit(|it| it.external_endpoints(&before), &["https://10.0.0.4:2379"]),
            config("    - https://10.0.0.2:2379\n    - https://10.0.0.4:2379\n")
        );
        assert_eq!(edit(|it| it.external_endpoints("etcd:\n  local: {}\n"), &["u"]), "etcd:\n  local: {}\n");
    }
}
