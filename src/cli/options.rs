//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{ArgAction, Args, ValueEnum};

use super::prompt;
use crate::engine::inputs::Login;
use crate::inventory::Inventory;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::span::Span;
use crate::model::text::expand_home;
use crate::model::{Fields, secrets, yaml};
use crate::transport::fleet::Fleet;
use crate::transport::kubeconfig::{Kubeconfig, Source};
use crate::transport::ssh;

pub fn path(text: &str) -> Result<PathBuf, String> {
    Some(expand_home(text)).filter(|_| !text.is_empty()).ok_or("it is empty".to_owned())
}

#[derive(Args)]
pub struct Globals {
    /// Where runs are kept [default: $RUNBOOK_STATE_DIR, else runbook/ in the XDG state directory]
    #[arg(long, global = true, value_name = "DIR", value_parser = path)]
    state_dir: Option<PathBuf>,
    /// Log connections and requests; twice, also scripts
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

impl Globals {
    pub fn state_dir(&self) -> PathBuf {
        let variable = |name| std::env::var(name).ok().and_then(|value| path(&value).ok());
        let standard = || variable("XDG_STATE_HOME").unwrap_or(expand_home("~/.local/state")).join("runbook");
        let dir = self.state_dir.clone().or(variable("RUNBOOK_STATE_DIR")).unwrap_or_else(standard);
        std::path::absolute(&dir).unwrap_or(dir)
    }

    /// The command line that takes up a run.
    pub fn command_for(&self, verb: &str, run: &str) -> String {
        let dir =
            self.state_dir.as_ref().map(|_| format!(" --state-dir {}", quote(&self.state_dir().to_string_lossy())));
        format!("runbook {verb} {run}{}", dir.unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Args, Clone, Copy)]
pub struct Reading {
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    pub output: Format,
}

impl Reading {
    pub fn is_json(self) -> bool {
        self.output == Format::Json
    }
}

#[derive(Args, Clone)]
pub struct Parameters {
    /// A parameter, or @FILE with several in YAML or JSON
    #[arg(short = 'e', long = "extra-vars", value_name = "KEY=VALUE")]
    assignments: Vec<String>,
}

impl Parameters {
    pub fn read(&self) -> Result<Fields> {
        let mut given = Fields::new();
        for assignment in &self.assignments {
            if let Some(file) = assignment.strip_prefix('@') {
                let root = yaml::parse(file, &Document::read(&expand_home(file))?.text)?;
                let not_a_mapping = || {
                    Fault::new("parameters must be a mapping").hint("write `name: value` on each line").at(&root.place)
                };
                root.entries().ok_or_else(not_a_mapping)?;
                given.extend(root.value().as_object().cloned().unwrap_or_default());
            } else {
                // The word is not quoted back, as it may be a secret that lost its name.
                let bad = || Fault::new("an -e has no `=` in it").hint("write -e name=value, or -e @FILE");
                let (name, value) = assignment.split_once('=').ok_or_else(bad)?;
                given.insert(name.trim().to_owned(), value.into());
            }
        }
        Ok(given)
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Connection")]
pub struct WayIn {
    /// The SSH user, where the inventory names none
    #[arg(short, long)]
    user: Option<String>,
    /// A private key to try first
    #[arg(long, value_name = "FILE", value_parser = path)]
    private_key: Option<PathBuf>,
    /// Run commands with sudo
    #[arg(short = 'b', long = "become")]
    sudo: bool,
    /// Ask for the sudo password
    #[arg(short = 'K', long)]
    ask_become_pass: bool,
    /// Trust and record the key of a host that known_hosts does not have
    #[arg(long)]
    accept_new_host_keys: bool,
    /// Accept this one key for this one host, even if known_hosts has another
    #[arg(long, value_name = "HOST=SHA256:...", value_parser = host_key)]
    accept_host_key: Vec<(String, String)>,
    /// Reach the API with this kubeconfig, if no host of the inventory offers it. Enough by itself for work on the API alone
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
    pub way_in: WayIn,
    /// How long to try a broken link again before stopping
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    pub reconnect_for: Span,
    /// Take the locks of this other run, which then stops before its next change
    #[arg(long, value_name = "RUN")]
    pub take_over: Option<String>,
}

fn host_key(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(_, fingerprint)| fingerprint.starts_with("SHA256:"));
    pair.map(|(host, fingerprint)| (host.to_owned(), fingerprint.to_owned()))
        .ok_or("write HOST=SHA256:FINGERPRINT".to_owned())
}

impl WayIn {
    /// Nothing is connected to until it is first used.
    pub fn fleet(&self, inventory: &Arc<Inventory>) -> Result<Arc<Fleet>> {
        Fault::all(self.accept_host_key.iter().filter_map(|(host, _)| inventory.vars(host).err()))?;
        let kubeconfig = match self.kubeconfig.clone() {
            Some(path) => Some(Kubeconfig::load(&Source { path, context: self.context.clone() })?),
            None => inventory.rke_kubeconfig().and_then(|path| Kubeconfig::load(&Source { path, context: None }).ok()),
        };
        Ok(Arc::new(Fleet::new(inventory.clone(), self.ssh()?, kubeconfig)))
    }

    /// The flags that another command needs to get in the same way.
    pub fn as_flags(&self, inventory: Option<&Path>) -> String {
        let keys = self
            .accept_host_key
            .iter()
            .map(|(host, key)| format!(" --accept-host-key {}", quote(&format!("{host}={key}"))));
        let others = [
            inventory.map(|path| format!(" -i {}", quote(&path.to_string_lossy()))),
            self.user.as_ref().map(|user| format!(" -u {}", quote(user))),
            self.private_key.as_ref().map(|key| format!(" --private-key {}", quote(&key.to_string_lossy()))),
            self.sudo.then(|| " -b".to_owned()),
            self.ask_become_pass.then(|| " -K".to_owned()),
            self.kubeconfig
                .clone()
                .map(|path| format!(" {}", Source { path, context: self.context.clone() }.as_flags())),
        ];
        others.into_iter().flatten().chain(keys).collect::<String>().trim_start().to_owned()
    }

    fn ssh(&self) -> Result<ssh::Options> {
        let no_terminal = || Fault::new("-K needs a terminal").hint("set `ansible_become_password` in the inventory");
        let sudo_password =
            self.ask_become_pass.then(|| prompt::secret("sudo password").ok_or_else(no_terminal)).transpose()?;
        sudo_password.iter().for_each(|password| secrets::remember(password));
        Ok(ssh::Options {
            user: self.user.clone(),
            key_file: self.private_key.clone(),
            sudo: self.sudo,
            sudo_password,
            accept_new_host_keys: self.accept_new_host_keys,
            accepted_host_keys: self.accept_host_key.clone(),
        })
    }

    pub fn login(&self, fleet: &Fleet) -> Login {
        let key_file = self.private_key.as_ref().and_then(|path| std::path::absolute(path).ok());
        let kubeconfig = fleet.kubeconfig.as_ref().map(|kubeconfig| kubeconfig.source.clone());
        let accepted_host_keys = self.accept_host_key.clone();
        Login { user: self.user.clone(), sudo: self.sudo, key_file, accepted_host_keys, kubeconfig }
    }

    /// These flags, with a stored kubeconfig unless they name another.
    fn or_kubeconfig(&self, stored: Option<&Source>) -> Self {
        match stored.filter(|_| self.kubeconfig.is_none()).cloned() {
            Some(Source { path, context }) => Self { kubeconfig: Some(path), context, ..self.clone() },
            None => self.clone(),
        }
    }

    /// These flags, on top of those that a run was started with.
    fn after(&self, login: &Login) -> Self {
        Self {
            user: self.user.clone().or(login.user.clone()),
            sudo: login.sudo,
            private_key: self.private_key.clone().or(login.key_file.clone()),
            accept_host_key: [&self.accept_host_key[..], &login.accepted_host_keys].concat(),
            ..self.or_kubeconfig(login.kubeconfig.as_ref())
        }
    }
}

impl Access {
    pub fn or_kubeconfig(&self, stored: Option<&Source>) -> Self {
        Self { way_in: self.way_in.or_kubeconfig(stored), ..self.clone() }
    }

    pub fn after(&self, login: &Login) -> Self {
        Self { way_in: self.way_in.after(login), ..self.clone() }
    }

    /// The checks that the operator has waived, for the audit log.
    pub fn overrides(&self) -> Vec<String> {
        let keys = self.way_in.accept_host_key.iter().map(|(host, key)| format!("--accept-host-key {host}={key}"));
        let others = [
            self.way_in.accept_new_host_keys.then(|| "--accept-new-host-keys".to_owned()),
            self.take_over.as_ref().map(|run| format!("--take-over {run}")),
        ];
        keys.chain(others.into_iter().flatten()).collect()
    }
}
