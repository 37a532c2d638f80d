//! How to reach a host, read from its variables.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Inventory;
use super::roles::BASTION;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::{Value, text};

/// What the inventory says. SSH's own configuration fills in the rest.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Connection {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub key_file: Option<PathBuf>,
    /// A private key itself.
    pub key: Option<String>,
    pub key_passphrase: Option<String>,
    pub certificate_file: Option<PathBuf>,
    /// An SSH certificate itself.
    pub certificate: Option<String>,
    pub password: Option<String>,
    pub sudo: bool,
    pub sudo_password: Option<String>,
    pub timeout: Option<Duration>,
    /// Arguments for `ssh`, strongest first, each list with the name of its setting.
    pub ssh_arguments: Vec<(&'static str, String)>,
    pub trusts_new_host_key: bool,
    /// The inventory's host that it is reached through.
    pub bastion: Option<&'static str>,
    /// The same for a bastion that is no host of the inventory.
    pub jump: Option<Box<Connection>>,
    /// Where locks, commands' results and files set aside are kept on the host.
    pub state_dir: Option<String>,
    /// Where Kubespray installs its programs.
    pub bin_dir: Option<String>,
}

impl Inventory {
    /// The first of `names` that the host sets, as text, with any template in it rendered.
    pub fn setting(self: &Arc<Self>, host: &str, names: &[&str]) -> Result<Option<String>> {
        for name in names {
            match self.value(Some(host), name)? {
                None | Some(Value::Null) => {}
                Some(Value::String(text)) => return Ok(Some(text)),
                Some(other) => return Ok(Some(other.to_string())),
            }
        }
        Ok(None)
    }

    pub(super) fn sudo_password(self: &Arc<Self>, host: &str) -> Result<Option<String>> {
        self.setting(host, &["ansible_become_password", "ansible_become_pass", "ansible_sudo_pass"])
    }

    /// Fails for a local host, which is how all that reads the cluster keeps away from it.
    pub fn connection(self: &Arc<Self>, host: &str) -> Result<Connection> {
        if self.is_local(host) {
            return Err(Fault::new(format!("`{host}` is the local machine, not a cluster host"))
                .hint("name a host that the inventory reaches over SSH"));
        }
        let setting = |names: &[&str]| self.setting(host, names);
        let bad = |name: &str, value: &str, wanted: &str| {
            Fault::new(format!("{host}: {name} is `{value}`"))
                .hint(format!("set it to {wanted} in {}", self.path.display()))
        };
        if setting(&["ansible_connection"])?.is_some_and(|kind| kind.ends_with("local")) {
            return Err(bad("ansible_connection", "local", "`ssh` (cluster hosts are always reached over SSH)"));
        }
        for (name, supported) in [
            ("ansible_connection", &["ssh", "smart", "paramiko", "ansible.builtin.ssh"][..]),
            ("ansible_become_method", &["sudo", "ansible.builtin.sudo"]),
            ("ansible_become_user", &["root"]),
        ] {
            if let Some(value) = setting(&[name])?.filter(|value| !supported.contains(&value.as_str())) {
                return Err(bad(name, &value, &format!("`{}`, the only one supported,", supported[0])));
            }
        }
        for name in
            ["ansible_ssh_executable", "ansible_become_exe", "ansible_become_flags", "ansible_ssh_pkcs11_provider"]
        {
            if self.vars(host)?.contains_key(name) {
                text::warn_once(format!("{name} is not supported, and has no effect"));
            }
        }
        let defaults = &self.defaults;
        let flag = |names: &[&str], default: &Option<String>| match setting(names)?.or(default.clone()) {
            Some(word) => text::boolean(&word).map(Some).ok_or_else(|| bad(names[0], &word, "true or false")),
            None => Ok(None),
        };
        let mut ssh_arguments = Vec::new();
        for (name, default) in [
            ("ansible_ssh_args", &defaults.ssh_args),
            ("ansible_ssh_common_args", &defaults.ssh_common_args),
            ("ansible_ssh_extra_args", &defaults.ssh_extra_args),
        ] {
            ssh_arguments.extend(setting(&[name])?.or(default.clone()).map(|arguments| (name, arguments)));
        }
        let word =
            |names: &[&str]| Ok::<_, Fault>(setting(names)?.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()));
        let address = word(&["ansible_ssh_host", "ansible_host"])?.unwrap_or(host.to_owned());
        if address.starts_with('-') || !address.chars().all(|it| it.is_alphanumeric() || "._-:%[]/+=".contains(it)) {
            return Err(bad(
                "ansible_host",
                &address,
                "a name or an address alone, with no comment on a `:vars` line,",
            ));
        }
        if address.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) {
            return Err(bad("ansible_host", &address, "the address alone, with the port in ansible_port,"));
        }
        let as_typed = |names: &[&str; 2]| match word(names)? {
            Some(it) if it.contains(" #") || it.contains(" ;") || it.starts_with(['“', '‘', '„']) => {
                Err(bad(names[1], &it, "the value alone, without curly quotes or a comment on a `:vars` line,"))
            }
            plain => Ok(plain),
        };
        let connection = Connection {
            address,
            port: match word(&["ansible_ssh_port", "ansible_port"])?.or(defaults.port.clone()) {
                Some(port) => Some(port.parse().map_err(|_| bad("ansible_port", &port, "a port number"))?),
                None => None,
            },
            user: as_typed(&["ansible_ssh_user", "ansible_user"])?,
            key_file: as_typed(&["ansible_ssh_private_key_file", "ansible_private_key_file"])?
                .map(|it| text::expand_home(&it)),
            key: setting(&["ansible_ssh_private_key", "ansible_private_key"])?,
            key_passphrase: setting(&["ansible_ssh_private_key_passphrase", "ansible_private_key_passphrase"])?,
            password: setting(&["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"])?,
            sudo: flag(&["ansible_become"], &defaults.sudo)?.unwrap_or(false),
            sudo_password: self.sudo_password(host)?,
            timeout: match word(&["ansible_ssh_timeout", "ansible_timeout"])? {
                Some(it) => {
                    Some(it.parse::<HumanDuration>().map_err(|_| bad("ansible_timeout", &it, "a number of seconds"))?.0)
                }
                None => None,
            },
            ssh_arguments,
            trusts_new_host_key: flag(
                &["ansible_ssh_host_key_checking", "ansible_host_key_checking"],
                &defaults.host_key_checking,
            )? == Some(false),
            bastion: (host != BASTION && self.hosts.contains_key(BASTION)).then_some(BASTION),
            state_dir: setting(&["runbook_host_dir"])?,
            // It may be a template over facts that only Ansible gathers.
            bin_dir: setting(&["bin_dir"]).ok().flatten(),
            ..Connection::default()
        };
        self.with_rke_settings(host, connection)
    }
}
