//! Edits of the lists of servers that Kubespray writes out in full. Every other line stays as it is.

use super::address::Address;
use crate::model::fault::Result;
use crate::model::yaml::edit::{Editor, Path, Scalar};

/// The address on a `server` line of nginx's or HAProxy's configuration.
fn upstream(line: &str) -> Option<&str> {
    let mut words = line.split('#').next()?.split([' ', '\t', ';', '\r', '\n']).filter(|word| !word.is_empty());
    words.next().filter(|word| *word == "server")?;
    words.take(2).find(|word| word.contains(':') && address(word).is_some())
}

pub fn upstreams(config: &str) -> Vec<Address> {
    config.lines().filter_map(|line| address(upstream(line)?)).collect()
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

    fn would_empty(&self, items: &[&str]) -> bool {
        self.missing(items).is_empty() && items.iter().all(|item| self.drops(item))
    }

    /// The `server` lines of nginx's or HAProxy's configuration.
    /// New ones follow the last, and the list is never emptied.
    pub fn upstreams(&self, config: &str) -> String {
        let lines: Vec<&str> = config.split_inclusive('\n').collect();
        let items: Vec<&str> = lines.iter().copied().filter_map(upstream).collect();
        if self.would_empty(&items) {
            return config.to_owned();
        }
        let last = lines.iter().rposition(|line| upstream(line).is_some());
        let mut edited = String::new();
        for (index, line) in lines.into_iter().enumerate() {
            if !upstream(line).is_some_and(|item| self.drops(item)) {
                edited += line;
            }
            if Some(index) != last {
                continue;
            }
            for added in self.missing(&items) {
                if !edited.is_empty() && !edited.ends_with('\n') {
                    edited.push('\n');
                }
                edited += &upstream_line(line, added);
            }
        }
        edited
    }

    /// `etcd.external.endpoints` in kubeadm's ClusterConfiguration.
    pub fn external_endpoints(&self, config: &str) -> Result<String> {
        self.edit_list(config, &Path::of(&["etcd", "external", "endpoints"]))
    }

    /// New items follow the last, and the list is never emptied.
    fn edit_list(&self, text: &str, list: &Path) -> Result<String> {
        let before = Editor::new(text)?;
        let paths = before.items(list);
        let items: Vec<&str> = paths.iter().map(|path| before.text_at(path)).collect();
        let Some(last) = paths.last().filter(|_| !self.would_empty(&items)) else { return Ok(text.to_owned()) };
        let mut editor = Editor::new(text)?;
        for added in self.missing(&items).into_iter().rev() {
            editor.add_item_after(last, Scalar::Plain(added))?;
        }
        for path in paths.iter().rev().filter(|path| self.drops(before.text_at(path))) {
            editor.remove(path)?;
        }
        Ok(editor.into_text())
    }
}

/// A `server` line for `added`, written as the line `model` is.
fn upstream_line(model: &str, added: &str) -> String {
    let (start, end) = upstream(model).and_then(|old| model.split_once(old)).unwrap_or_default();
    let (margin, name) = start.split_once("server").unwrap_or_default();
    // HAProxy wants a name of its own for each.
    let name = if name.trim().is_empty() { String::new() } else { added.replace(['[', ']'], "") + " " };
    format!("{margin}server {name}{added}{}\n", end.split('#').next().unwrap_or_default().trim_end())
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
            edit(|it| it.external_endpoints(&before).unwrap(), &["https://10.0.0.4:2379"]),
            config("    - https://10.0.0.2:2379\n    - https://10.0.0.4:2379\n")
        );
        assert_eq!(edit(|it| it.external_endpoints("etcd:\n  local: {}\n").unwrap(), &["u"]), "etcd:\n  local: {}\n");
        let flow = "etcd:\n  external:\n    endpoints: ['https://10.0.0.1:2379', 'https://10.0.0.2:2379']\n";
        assert!(ServerListChange { drop: &["10.0.0.1".to_owned()], add: &[] }.external_endpoints(flow).is_err());
    }
}
