//! How one machine is reached, trusted and logged in to: the inventory, the flags and ssh_config, made into one.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::config::{Line, Settings, Tokens};
use super::{Client, algorithms};
use crate::inventory::Inventory;
use crate::inventory::connection::Connection;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::text::expand_home;

/// Ansible's.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A link that has broken is tried again and again, so one try can be short.
/// An older kernel sends its third SYN after 3 s.
const RECONNECT_TIMEOUT: Duration = Duration::from_millis(3500);
const MOST_HOPS: usize = 8;
const INVENTORY: &str = "the inventory";

pub struct Route {
    /// The inventory's name, or a jump host's.
    pub name: String,
    pub address: String,
    pub port: u16,
    pub user: String,
    pub way: Way,
    timeout: Option<Duration>,
    pub(super) host_key_policy: HostKeyPolicy,
    pub(super) credentials: Credentials,
    pub(super) algorithms: russh::Preferred,
    pub(super) may_ask: bool,
    /// Set once its address has taken a connection.
    pub has_answered: OnceLock<()>,
    /// A caller with a deadline of its own may drop a try, and the next one must not wait all over again.
    pub(super) first_tried: OnceLock<tokio::time::Instant>,
    /// Ends the wait for a first answer, when others have found that the host is gone.
    pub give_up: tokio::sync::Notify,
}

pub enum Way {
    Direct { wants_ipv6: Option<bool>, from: Option<IpAddr> },
    Jump(Arc<Route>),
    Command(String),
}

#[derive(Clone)]
pub(super) struct HostKeyPolicy {
    /// The name under which its key is filed, then the one that OpenSSH falls back on.
    pub labels: [String; 2],
    pub user_files: Vec<PathBuf>,
    pub global_files: Vec<PathBuf>,
    pub revoked_file: Option<PathBuf>,
    pub hashes_names: bool,
    pub unknown: OnUnknownKey,
}

/// What becomes of a host whose key is not on file.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum OnUnknownKey {
    Refuse,
    Ask,
    /// With the setting that says so.
    Accept(String),
}

#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub key_files: Vec<PathBuf>,
    /// For a jump host: the keys of the host behind it, as a last resort.
    pub fallback_key_files: Vec<PathBuf>,
    pub certificate_files: Vec<PathBuf>,
    pub certificate: Option<String>,
    pub key: Option<String>,
    pub key_passphrase: Option<String>,
    pub only_these_keys: bool,
    pub agent: Option<PathBuf>,
    pub uses_keys: bool,
    pub uses_password: bool,
    pub password: Option<String>,
}

impl Route {
    /// How long it may be silent.
    pub(super) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(if self.has_answered.get().is_some() { RECONNECT_TIMEOUT } else { CONNECT_TIMEOUT })
    }
}

impl std::fmt::Display for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let address = if self.address.contains(':') { format!("[{}]", self.address) } else { self.address.clone() };
        write!(f, "{}@{address}:{}", self.user, self.port)?;
        match &self.way {
            Way::Direct { .. } => Ok(()),
            Way::Jump(hop) => write!(f, " through {hop}"),
            Way::Command(command) => write!(f, " through `{command}`"),
        }
    }
}

impl Client {
    pub fn route(&self, inventory: &Arc<Inventory>, host: &str, connection: &Connection) -> Result<Route> {
        let mut settings = self.settings_of(inventory, connection).map_err(|fault| fault.within(host))?;
        let names_a_proxy = settings.line("ProxyJump").or(settings.line("ProxyCommand")).is_some();
        let bastion = match (&connection.jump, connection.bastion) {
            _ if names_a_proxy => None,
            (Some(jump), _) => Some((jump.address.as_str(), Connection::clone(jump))),
            (None, Some(name)) => Some((name, inventory.connection(name)?)),
            (None, None) => None,
        };
        if bastion.is_some() {
            settings.offer(Line::of("ProxyJump", "none", INVENTORY));
        }
        let mut route = self.complete(host, &connection.address, settings, &[], 0)?;
        // Taken as they are: these are paths, not ssh_config's patterns. A colleague's key wins over the run's own.
        let keys = [&self.options.key_file, &connection.key_file, &inventory.defaults.key_file];
        route.credentials.key_files.splice(..0, keys.into_iter().flatten().cloned());
        route.credentials.key.clone_from(&connection.key);
        route.credentials.certificate_files.extend(connection.certificate_file.clone());
        route.credentials.certificate.clone_from(&connection.certificate);
        route.credentials.key_passphrase.clone_from(&connection.key_passphrase);
        route.credentials.password = connection.password.clone().or(self.options.password.clone());
        let timeout =
            connection.timeout.or(self.options.timeout).or(inventory.defaults.timeout.map(|duration| duration.0));
        route.timeout = timeout.or(route.timeout);
        let fallback = route.credentials.key_files.clone();
        if let Some((name, bastion)) = bastion {
            let mut hop = self.route(inventory, name, &bastion)?;
            hop.credentials.fallback_key_files = fallback;
            route.way = Way::Jump(Arc::new(hop));
        } else if let Way::Jump(hop) = &mut route.way {
            inherit_settings(hop, &fallback, timeout);
        }
        Ok(route)
    }

    /// In the order in which Ansible hands them to `ssh`.
    fn settings_of(&self, inventory: &Inventory, connection: &Connection) -> Result<Settings> {
        let mut settings = Settings::default();
        let (first, later): (Vec<_>, Vec<_>) =
            connection.ssh_arguments.iter().partition(|(name, _)| *name == "ansible_ssh_args");
        first.iter().try_for_each(|(name, text)| settings.offer_arguments(name, text))?;
        let user = connection.user.as_ref().or(self.options.user.as_ref()).or(inventory.defaults.user.as_ref());
        if let Some(user) = user {
            settings.offer(Line::of("User", user, INVENTORY));
        }
        if let Some(port) = connection.port {
            settings.offer(Line::of("Port", port, INVENTORY));
        }
        if connection.trusts_new_host_key {
            settings.offer(Line::of("StrictHostKeyChecking", "no", "host_key_checking"));
        }
        self.options.arguments.iter().try_for_each(|text| settings.offer_arguments("--ssh-common-args", text))?;
        later.iter().try_for_each(|(name, text)| settings.offer_arguments(name, text))?;
        Ok(settings)
    }

    /// `before` holds the jump hosts that come before this one.
    fn complete(&self, name: &str, alias: &str, mut settings: Settings, before: &[&str], hops: usize) -> Result<Route> {
        if !before.is_empty() {
            settings.offer(Line::of("ProxyJump", before.join(","), "ProxyJump"));
        }
        let settings = self.config.complete(alias, settings)?;
        let tokens = settings.tokens(alias)?;
        let timeout = settings.line("ConnectTimeout").filter(|line| !line.is_none() && line.word() != "0");
        let timeout =
            timeout.map(|line| line.word().parse::<HumanDuration>().map_err(|_| line.bad("a number of seconds")));
        Ok(Route {
            name: name.to_owned(),
            way: self.way(&settings, &tokens, hops)?,
            timeout: timeout.transpose()?.map(|duration| duration.0),
            host_key_policy: host_key_policy(&settings, &tokens)?,
            credentials: credentials(&settings, &tokens)?,
            algorithms: algorithms::preferred(&settings)?,
            may_ask: settings.flag("BatchMode")? != Some(true),
            has_answered: OnceLock::new(),
            first_tried: OnceLock::new(),
            give_up: Default::default(),
            address: tokens.address,
            port: tokens.port,
            user: tokens.user,
        })
    }

    fn way(&self, settings: &Settings, tokens: &Tokens, hops: usize) -> Result<Way> {
        if let Some(line) = settings.line("ProxyCommand").filter(|line| !line.is_none()) {
            return tokens.in_command(line, &line.rest).map(Way::Command);
        }
        let Some(line) = settings.line("ProxyJump").filter(|line| !line.is_none()) else {
            let from =
                settings.line("BindAddress").map(|line| line.word().parse().map_err(|_| line.bad("an IP address")));
            let wants_ipv6 = settings.word("AddressFamily").filter(|it| *it != "any").map(|it| it == "inet6");
            return Ok(Way::Direct { wants_ipv6, from: from.transpose()? });
        };
        if hops == MOST_HOPS {
            return Err(Fault::new(format!("{}: the jump hosts form a loop", line.origin))
                .hint(format!("give {} `ProxyJump none` in a `Host` block above this one", tokens.alias)));
        }
        let chain = tokens.in_command(line, line.word())?;
        let chain: Vec<&str> = chain.split(',').collect();
        let (last, before) = chain.split_last().ok_or_else(|| line.bad("a host"))?;
        let (user, alias, port) = hop(last).ok_or_else(|| line.bad("[USER@]HOST[:PORT], or several with commas"))?;
        let mut own = Settings::default();
        own.file.clone_from(&settings.file);
        if let Some(user) = user {
            own.offer(Line::of("User", user, &line.origin));
        }
        if let Some(port) = port {
            own.offer(Line::of("Port", port, &line.origin));
        }
        Ok(Way::Jump(Arc::new(self.complete(alias, alias, own, before, hops + 1)?)))
    }
}

/// Gives jump hosts what was set for the host behind them.
fn inherit_settings(hop: &mut Arc<Route>, keys: &[PathBuf], timeout: Option<Duration>) {
    let Some(hop) = Arc::get_mut(hop) else { return };
    hop.credentials.fallback_key_files = keys.to_vec();
    hop.timeout = hop.timeout.max(timeout);
    if let Way::Jump(earlier) = &mut hop.way {
        inherit_settings(earlier, keys, timeout);
    }
}

/// The user, host and port of one entry of `ProxyJump`.
fn hop(text: &str) -> Option<(Option<&str>, &str, Option<&str>)> {
    let text = text.trim_start_matches("ssh://");
    let (user, rest) = text.rsplit_once('@').map_or((None, text), |(user, rest)| (Some(user), rest));
    let (host, port) = match rest.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']').map(|(host, after)| (host, after.strip_prefix(':')))?,
        None => rest.split_once(':').map_or((rest, None), |(host, port)| (host, Some(port))),
    };
    (!host.is_empty()).then_some((user, host, port))
}

fn paths(settings: &Settings, tokens: &Tokens, key: &str, usual: &[&str]) -> Result<Vec<PathBuf>> {
    if settings.line(key).is_none() {
        return Ok(usual.iter().map(|path| expand_home(path)).collect());
    }
    let words = settings
        .all(key)
        .filter(|line| !line.is_none())
        .flat_map(|line| line.words.iter().map(move |word| (line, word)));
    words.map(|(line, word)| tokens.in_path(line, word)).collect()
}

fn host_key_policy(settings: &Settings, tokens: &Tokens) -> Result<HostKeyPolicy> {
    let name = tokens.key_alias.as_ref().unwrap_or(&tokens.address).to_lowercase();
    let label = if tokens.port == 22 || tokens.key_alias.is_some() {
        name.clone()
    } else {
        format!("[{name}]:{}", tokens.port)
    };
    let unknown = match settings.line("StrictHostKeyChecking").map(|line| (line, line.word().to_lowercase())) {
        None => OnUnknownKey::Ask,
        Some((line, word)) => match &*word {
            "ask" => OnUnknownKey::Ask,
            "yes" | "true" => OnUnknownKey::Refuse,
            "no" | "off" | "false" | "accept-new" => {
                OnUnknownKey::Accept(format!("StrictHostKeyChecking={word} in {}", line.origin))
            }
            _ => return Err(line.bad("yes, ask, accept-new or no")),
        },
    };
    Ok(HostKeyPolicy {
        labels: [label, name],
        user_files: paths(settings, tokens, "UserKnownHostsFile", &["~/.ssh/known_hosts", "~/.ssh/known_hosts2"])?,
        global_files: paths(
            settings,
            tokens,
            "GlobalKnownHostsFile",
            &["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"],
        )?,
        revoked_file: paths(settings, tokens, "RevokedHostKeys", &[])?.pop(),
        hashes_names: settings.flag("HashKnownHosts")? == Some(true),
        unknown,
    })
}

fn credentials(settings: &Settings, tokens: &Tokens) -> Result<Credentials> {
    let allows = |method: &str, key: &str| {
        let is_preferred =
            settings.word("PreferredAuthentications").is_none_or(|list| list.split(',').any(|it| it == method));
        is_preferred && settings.word(key).and_then(crate::model::text::boolean) != Some(false)
    };
    let agent = match settings.word("IdentityAgent").unwrap_or("SSH_AUTH_SOCK") {
        name @ "SSH_AUTH_SOCK" => std::env::var_os(name).map(PathBuf::from),
        name if name.starts_with('$') && !name.starts_with("${") => std::env::var_os(&name[1..]).map(PathBuf::from),
        _ => paths(settings, tokens, "IdentityAgent", &[])?.pop(),
    };
    let uses_password =
        allows("password", "PasswordAuthentication") || allows("keyboard-interactive", "KbdInteractiveAuthentication");
    Ok(Credentials {
        key_files: paths(settings, tokens, "IdentityFile", &[])?,
        certificate_files: paths(settings, tokens, "CertificateFile", &[])?,
        only_these_keys: settings.flag("IdentitiesOnly")? == Some(true),
        agent,
        uses_keys: allows("publickey", "PubkeyAuthentication"),
        uses_password,
        ..Credentials::default()
    })
}
