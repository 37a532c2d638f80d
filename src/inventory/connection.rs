//! How to reach a host, read from its variables.

use std::path::PathBuf;
use std::time::Duration;

use super::Inventory;
use crate::model::fault::{Fault, Result};
use crate::model::span::Span;
use crate::model::{Fields, Value, template, text};

/// Long enough for two retransmitted SYNs, short enough that a dead host does not hold up a plan.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(3500);

#[derive(Clone, PartialEq, Eq)]
pub struct Connection {
    pub address: String,
    pub port: u16,
    pub user: Option<String>,
    pub key_file: Option<PathBuf>,
    /// A private key itself.
    pub key: Option<String>,
    pub password: Option<String>,
    pub sudo: bool,
    pub sudo_password: Option<String>,
    pub timeout: Duration,
    /// Where locks, commands' results and files set aside are kept on the host.
    pub state_dir: Option<String>,
}

/// Whether a variable's name says that its value is a secret.
pub fn is_secret_name(name: &str) -> bool {
    ["_pass", "password", "passwd", "passphrase", "_secret", "_token", "certificate_key", "ansible_private_key"]
        .iter()
        .any(|end| name.ends_with(end))
}

impl Inventory {
    /// The first of `names` that the host sets, as text, with any template in it rendered.
    pub fn setting(&self, host: &str, names: &[&str]) -> Result<Option<String>> {
        let vars = self.vars(host)?;
        let Some((name, value)) =
            names.iter().find_map(|name| vars.get_key_value(*name).filter(|(_, value)| !value.is_null()))
        else {
            return Ok(None);
        };
        let mut value = value.clone();
        if value.as_str().is_some_and(template::is_template) {
            let mut scope: Fields = vars.clone();
            scope.insert("inventory_hostname".to_owned(), host.into());
            value = template::render(&value, &template::context(scope))
                .map_err(|fault| fault.within(format!("{host}: {name}")))?;
        }
        Ok(Some(if let Value::String(text) = value { text } else { value.to_string() }))
    }

    pub fn connection(&self, host: &str) -> Result<Connection> {
        let setting = |names: &[&str]| self.setting(host, names);
        let bad = |name: &str, value: &str, wanted: &str| {
            Fault::new(format!("{host}: {name} is `{value}`"))
                .hint(format!("set it to {wanted} in {}", self.path.display()))
        };
        for (name, supported) in [
            ("ansible_connection", &["ssh", "smart", "paramiko"][..]),
            ("ansible_become_method", &["sudo"]),
            ("ansible_become_user", &["root"]),
        ] {
            if let Some(value) = setting(&[name])?.filter(|value| !supported.contains(&value.as_str())) {
                return Err(bad(name, &value, &format!("`{}`, the only one supported,", supported[0])));
            }
        }
        for name in ["ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_args"] {
            // Going direct instead could reach another machine with the same private address.
            if setting(&[name])?.is_some_and(|args| args.to_lowercase().contains("proxy") || args.contains("-J")) {
                return Err(Fault::new(format!("{host}: {name} names a jump host or proxy, which is not supported"))
                    .hint("run from a machine that reaches the hosts directly, with an inventory that has no such setting"));
            }
        }
        Ok(Connection {
            address: setting(&["ansible_ssh_host", "ansible_host"])?.unwrap_or(host.to_owned()),
            port: match setting(&["ansible_ssh_port", "ansible_port"])? {
                Some(port) => port.parse().map_err(|_| bad("ansible_port", &port, "a port number"))?,
                None => 22,
            },
            user: setting(&["ansible_ssh_user", "ansible_user"])?,
            key_file: setting(&["ansible_ssh_private_key_file", "ansible_private_key_file"])?
                .map(|path| text::expand_home(&path)),
            key: setting(&["ansible_private_key"])?,
            password: setting(&["ansible_ssh_pass", "ansible_ssh_password", "ansible_password"])?,
            sudo: match setting(&["ansible_become"])? {
                Some(word) => text::boolean(&word).ok_or_else(|| bad("ansible_become", &word, "true or false"))?,
                None => false,
            },
            sudo_password: setting(&["ansible_become_password", "ansible_become_pass", "ansible_sudo_pass"])?,
            timeout: match setting(&["ansible_ssh_timeout", "ansible_timeout"])? {
                Some(span) => span.parse::<Span>().map_err(|_| bad("ansible_timeout", &span, "a number of seconds"))?.0,
                None => CONNECT_TIMEOUT,
            },
            state_dir: setting(&["runbook_host_dir"])?,
        })
    }
}
