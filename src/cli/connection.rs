//! The flags that say how hosts and the API are reached.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::inventories::Inventories;
use super::options::path;
use super::prompt;
use crate::engine::inputs::Login;
use crate::inventory::Inventory;
use crate::local::file::read_text;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::secrets;
use crate::model::shell::quote;
use crate::transport::fleet::Fleet;
use crate::transport::kubeconfig::{Kubeconfig, Source};
use crate::transport::local::Workspace;
use crate::transport::ssh;

#[derive(Args, Clone)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// The SSH user, if the inventory does not set one
    #[arg(short, long)]
    user: Option<String>,
    /// A private key to try first
    #[arg(long, value_name = "FILE", value_parser = path, alias = "key-file")]
    private_key: Option<PathBuf>,
    /// Ask for the SSH password
    #[arg(short = 'k', long)]
    ask_pass: bool,
    /// Read the SSH password from a file
    #[arg(long, value_name = "FILE", value_parser = path, alias = "conn-pass-file")]
    connection_password_file: Option<PathBuf>,
    /// Options for every connection, as `ssh` takes them
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, alias = "ssh-extra-args")]
    ssh_common_args: Vec<String>,
    /// The SSH connection timeout, if the inventory does not set one [default: 10s]
    #[arg(short = 'T', long, value_name = "DURATION")]
    timeout: Option<HumanDuration>,
    /// How many hosts a step works on at once [default: all]
    #[arg(short, long, value_name = "COUNT")]
    pub forks: Option<std::num::NonZeroUsize>,
    /// Run commands with sudo
    #[arg(short = 'b', long = "become")]
    sudo: bool,
    /// Ask for the sudo password
    #[arg(short = 'K', long)]
    ask_become_pass: bool,
    /// Read the sudo password from a file
    #[arg(long, value_name = "FILE", value_parser = path, alias = "become-pass-file")]
    become_password_file: Option<PathBuf>,
    /// Trust and record the key of a host that is not in known_hosts
    #[arg(long)]
    accept_new_host_keys: bool,
    /// Accept this one key for this one host, even if known_hosts has another
    #[arg(long, value_name = "HOST=SHA256:...", value_parser = host_key)]
    accept_host_key: Vec<(String, String)>,
    /// Reach the API with this kubeconfig, if no inventory host provides access to it.
    /// Work that only uses the API needs no inventory
    #[arg(long, value_name = "FILE", value_parser = path)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Connection")]
pub struct Access {
    #[command(flatten)]
    pub connection: ConnectionArgs,
    /// How long to keep retrying a lost connection before stopping
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    pub reconnect_for: HumanDuration,
    /// Take the locks of this other run, which then stops before its next change
    #[arg(long, value_name = "RUN")]
    pub take_over: Option<String>,
}

fn host_key(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(_, fingerprint)| fingerprint.starts_with("SHA256:"));
    pair.map(|(host, fingerprint)| (host.to_owned(), fingerprint.to_owned()))
        .ok_or("write HOST=SHA256:FINGERPRINT".to_owned())
}

impl ConnectionArgs {
    /// Nothing is connected to until it is first used.
    pub fn fleet(&self, inventory: &Arc<Inventory>, workspace: Option<&Workspace>) -> Result<Arc<Fleet>> {
        let kubeconfig = match self.kubeconfig.clone() {
            Some(path) => Some(Kubeconfig::load(&Source { path, context: self.context.clone() })?),
            None => inventory.rke_kubeconfig().and_then(|path| {
                let loaded = Kubeconfig::load(&Source { path: path.clone(), context: None });
                loaded.as_ref().err().filter(|_| path.exists()).inspect(|fault| tracing::warn!("{fault}"));
                loaded.ok()
            }),
        };
        let mut fleet = Fleet::new(inventory.clone(), self.ssh()?, kubeconfig);
        fleet.workspace = workspace.cloned();
        let unknown_hosts =
            self.accept_host_key.iter().filter_map(|(host, _)| Some((host, inventory.vars(host).err()?)));
        Fault::all(unknown_hosts.filter(|(host, _)| !fleet.jumps_through(host)).map(|(_, fault)| fault))?;
        Ok(Arc::new(fleet))
    }

    /// The flags that another command needs to get in the same way.
    pub fn as_flags(&self, inventories: &Inventories) -> String {
        let mut flags = inventories.as_flags();
        let mut add =
            |flag: &str, value: Option<String>| flags.extend(value.map(|it| format!("{flag} {}", quote(&it))));
        let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        add("-u", self.user.clone());
        add("--private-key", text(&self.private_key));
        add("--connection-password-file", text(&self.connection_password_file));
        add("--become-password-file", text(&self.become_password_file));
        add("-T", self.timeout.map(|duration| duration.to_string()));
        self.ssh_common_args.iter().for_each(|arguments| add("--ssh-common-args", Some(arguments.clone())));
        let switches = [("-b", self.sudo), ("-K", self.ask_become_pass), ("-k", self.ask_pass)];
        flags.extend(switches.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| (*flag).to_owned()));
        flags.extend(self.kubeconfig.clone().map(|path| Source { path, context: self.context.clone() }.as_flags()));
        flags.extend(
            self.accept_host_key
                .iter()
                .map(|(host, key)| format!("--accept-host-key {}", quote(&format!("{host}={key}")))),
        );
        flags.join(" ")
    }

    fn ssh(&self) -> Result<ssh::Options> {
        let password = |flag: &str, asks: bool, file: &Option<PathBuf>, what: &str, variable: &str| {
            let no_terminal =
                || Fault::new(format!("{flag} needs a terminal")).hint(format!("set `{variable}` in the inventory"));
            let password = match file {
                _ if asks => prompt::secret(what).ok_or_else(no_terminal)?,
                Some(file) => read_text(file)?.trim_end_matches(['\r', '\n']).to_owned(),
                None => return Ok(None),
            };
            secrets::remember(&password);
            Ok::<_, Fault>(Some(password))
        };
        Ok(ssh::Options {
            user: self.user.clone(),
            key_file: self.private_key.clone(),
            password: password(
                "-k",
                self.ask_pass,
                &self.connection_password_file,
                "SSH password",
                "ansible_password",
            )?,
            sudo: self.sudo,
            sudo_password: password(
                "-K",
                self.ask_become_pass,
                &self.become_password_file,
                "sudo password",
                "ansible_become_password",
            )?,
            timeout: self.timeout.map(|duration| duration.0),
            arguments: self.ssh_common_args.clone(),
            accept_new_host_keys: self.accept_new_host_keys,
            accepted_host_keys: self.accept_host_key.clone(),
        })
    }

    pub fn login(&self, fleet: &Fleet) -> Login {
        let key_file = self.private_key.as_ref().and_then(|path| std::path::absolute(path).ok());
        let kubeconfig = fleet.kubeconfig.as_ref().map(|kubeconfig| kubeconfig.source.clone());
        let accepted_host_keys = self.accept_host_key.clone();
        let ssh_arguments = self.ssh_common_args.clone();
        let vault_files = fleet.inventory.local.vault.files().to_vec();
        Login {
            user: self.user.clone(),
            sudo: self.sudo,
            key_file,
            accepted_host_keys,
            kubeconfig,
            ssh_arguments,
            vault_files,
            forks: self.forks,
            timeout: self.timeout,
        }
    }

    /// These flags, with a stored kubeconfig unless they name another.
    fn or_kubeconfig(&self, stored: Option<&Source>) -> Self {
        match stored.filter(|_| self.kubeconfig.is_none()).cloned() {
            Some(Source { path, context }) => Self { kubeconfig: Some(path), context, ..self.clone() },
            None => self.clone(),
        }
    }

    /// These flags, on top of those that a run was started with.
    pub fn after(&self, login: &Login) -> Self {
        Self {
            user: self.user.clone().or(login.user.clone()),
            sudo: login.sudo,
            ssh_common_args: [&self.ssh_common_args[..], &login.ssh_arguments].concat(),
            forks: self.forks.or(login.forks),
            timeout: self.timeout.or(login.timeout),
            private_key: self.private_key.clone().or(login.key_file.clone()),
            accept_host_key: [&self.accept_host_key[..], &login.accepted_host_keys].concat(),
            ..self.or_kubeconfig(login.kubeconfig.as_ref())
        }
    }
}

impl Access {
    pub fn or_kubeconfig(&self, stored: Option<&Source>) -> Self {
        Self { connection: self.connection.or_kubeconfig(stored), ..self.clone() }
    }

    pub fn after(&self, login: &Login) -> Self {
        Self { connection: self.connection.after(login), ..self.clone() }
    }

    /// The checks that the operator has waived, for the audit log.
    pub fn overrides(&self) -> Vec<String> {
        let mut overrides = Vec::new();
        for (host, key) in &self.connection.accept_host_key {
            overrides.push(format!("--accept-host-key {host}={key}"));
        }
        if self.connection.accept_new_host_keys {
            overrides.push("--accept-new-host-keys".to_owned());
        }
        if let Some(run) = &self.take_over {
            overrides.push(format!("--take-over {run}"));
        }
        overrides
    }
}
