//! etcd as a systemd service that reads /etc/etcd.env, which is how Kubespray sets it up.

use super::ETCD_ENV_FILE;
use crate::formats::address::moved;
use crate::formats::flags::Flags;
use crate::model::fault::{Fault, Result};

pub const CA_KEY: &str = "ca-key.pem";
/// A restore needs the tools.
pub const PROGRAMS: [&str; 4] = ["etcd", "etcdctl", "etcdutl", ETCDCTL_WRAPPER];
/// It names its host's certificate.
pub const ETCDCTL_WRAPPER: &str = "etcdctl.sh";
/// Kubespray's default.
pub const CERTIFICATE_DAYS: &str = "36500";

/// Backups store it.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Service {
    /// With its drop-ins.
    pub unit: String,
    /// What the unit starts.
    pub program: String,
    /// The program's text, if it is a script around `docker run`.
    pub wrapper: Option<String>,
}

/// Who a new member is.
pub struct NewMember<'a> {
    /// Its name in the inventory, which its certificates bear.
    pub host: &'a str,
    pub name: &'a str,
    pub listens_on: &'a str,
    pub reached_at: &'a str,
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().split_once('=').filter(|(name, _)| name.starts_with("ETCD"))?;
    Some((name, value.trim_matches(['"', '\''])))
}

/// The settings under the names that they have as flags.
pub fn flags(settings: &str) -> Flags {
    let flag = |(name, value): (&str, &str)| {
        Some((name.strip_prefix("ETCD_")?.to_lowercase().replace('_', "-"), value.to_owned()))
    };
    Flags(settings.lines().filter_map(assignment).filter_map(flag).collect())
}

/// Sets a variable or removes it, and leaves every other line alone.
pub fn with_setting(settings: &str, name: &str, value: Option<&str>) -> String {
    let mut line = value.map(|value| format!("{name}={value}\n"));
    let edit = |old: &str| match assignment(old) {
        Some((set, _)) if set == name => line.take().unwrap_or_default(),
        _ => format!("{}\n", old.trim_end_matches('\n')),
    };
    settings.split_inclusive('\n').map(edit).collect::<String>() + &line.unwrap_or_default()
}

/// Settings that join these members. With its data gone, etcd then fails instead of founding an empty cluster.
pub fn joining(settings: &str, initial_cluster: &str) -> String {
    let settings = with_setting(settings, "ETCD_FORCE_NEW_CLUSTER", None);
    let settings = with_setting(&settings, "ETCD_INITIAL_CLUSTER", Some(initial_cluster));
    with_setting(&settings, "ETCD_INITIAL_CLUSTER_STATE", Some("existing"))
}

/// The path of the same certificate or key for another host, if it is one of those that Kubespray makes for each.
pub fn certificate_for(path: &str, host: &str) -> Option<String> {
    let (directory, file) = path.rsplit_once('/')?;
    let purpose = file.split_once('-').map(|(start, _)| start).filter(|it| ["member", "admin", "node"].contains(it))?;
    let end = if file.strip_suffix(".pem")?.ends_with("-key") { "-key" } else { "" };
    Some(format!("{directory}/{purpose}-{host}{end}.pem"))
}

/// A member's settings with the successor's name, addresses and certificates.
pub fn adapted(settings: &str, new_member: &NewMember<'_>) -> Result<String> {
    let mut adapted = settings.to_owned();
    for (name, value) in settings.lines().filter_map(assignment) {
        let own = match name {
            "ETCD_NAME" => new_member.name.to_owned(),
            _ if name.starts_with("ETCD_LISTEN_") => moved(value, new_member.listens_on),
            _ if name.contains("_ADVERTISE_") => moved(value, new_member.reached_at),
            _ if ["_CERT_FILE", "_KEY_FILE", "CTL_CERT", "CTL_KEY"].iter().any(|end| name.ends_with(end)) => {
                certificate_for(value, new_member.host).ok_or_else(|| {
                    Fault::new(format!(
                        "{ETCD_ENV_FILE} has {name}={value}, which does not follow Kubespray's file naming"
                    ))
                    .hint("add the member in the way that the others were set up")
                })?
            }
            _ => continue,
        };
        adapted = with_setting(&adapted, name, Some(&own));
    }
    Ok(adapted)
}

/// A unit or a wrapper in which the member's container has another name.
pub fn renamed(text: &str, old: &str, new: &str) -> String {
    let rename = |piece: &str| {
        if piece.trim_end().trim_start_matches("--name=") == old {
            piece.rsplit_once(old).map(|(start, end)| [start, new, end].concat()).unwrap_or_default()
        } else {
            piece.to_owned()
        }
    };
    text.split_inclusive(char::is_whitespace).map(rename).collect()
}

/// The wrapper around etcdctl, with another host's certificate.
pub fn etcdctl_wrapper_for(text: &str, old_host: &str, new_host: &str) -> String {
    text.replace(&format!("/admin-{old_host}"), &format!("/admin-{new_host}"))
}

impl Service {
    pub fn program_paths(&self) -> [String; 4] {
        PROGRAMS.map(|name| format!("{}/{name}", self.directory()))
    }

    /// The image that a wrapper runs: the word before the program inside.
    pub fn image(&self) -> Option<&str> {
        let words: Vec<&str> = self.wrapper.as_ref()?.split_whitespace().filter(|word| *word != "\\").collect();
        words.windows(2).rfind(|pair| pair[1].ends_with("bin/etcd") && !pair[1].contains(':')).map(|pair| pair[0])
    }

    /// Where etcd and its tools lie.
    pub fn directory(&self) -> &str {
        self.program.rsplit_once('/').map_or("", |(directory, _)| directory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW_MEMBER: NewMember<'_> =
        NewMember { host: "new-1", name: "etcd4", listens_on: "fd00::4", reached_at: "192.0.2.4" };

    #[test]
    fn a_successor_listens_on_its_ip_and_is_reached_at_its_access_ip() {
        let settings = "# ours\nETCD_NAME=etcd2\nETCD_LISTEN_CLIENT_URLS=https://10.0.0.2:2379,https://127.0.0.1:2379\n\
            ETCD_INITIAL_ADVERTISE_PEER_URLS=\"https://192.0.2.2:2380\"\nETCD_TRUSTED_CA_FILE=/ssl/ca.pem\n\
            ETCD_PEER_KEY_FILE=/ssl/member-cp-2-key.pem\nETCDCTL_CERT=/ssl/admin-cp-2.pem\nETCD_FORCE_NEW_CLUSTER=true";
        assert_eq!(
            joining(&adapted(settings, &NEW_MEMBER).unwrap(), "a=u"),
            "# ours\nETCD_NAME=etcd4\nETCD_LISTEN_CLIENT_URLS=https://[fd00::4]:2379,https://127.0.0.1:2379\n\
            ETCD_INITIAL_ADVERTISE_PEER_URLS=https://192.0.2.4:2380\nETCD_TRUSTED_CA_FILE=/ssl/ca.pem\n\
            ETCD_PEER_KEY_FILE=/ssl/member-new-1-key.pem\nETCDCTL_CERT=/ssl/admin-new-1.pem\n\
            ETCD_INITIAL_CLUSTER=a=u\nETCD_INITIAL_CLUSTER_STATE=existing\n"
        );
        assert!(adapted("ETCD_CERT_FILE=/ssl/server.pem", &NEW_MEMBER).is_err());
    }

    #[test]
    fn a_wrapper_gives_its_image_and_takes_another_name() {
        let wrapper =
            "docker run \\\n -v /var/lib/etcd:/bin/etcd \\\n --name=etcd \\\n r/etcd:v3.4.13 \\\n /usr/bin/etcd \\\n";
        assert_eq!(Service { wrapper: Some(wrapper.into()), ..Service::default() }.image(), Some("r/etcd:v3.4.13"));
        assert_eq!(renamed(wrapper, "etcd", "etcd4"), wrapper.replace("--name=etcd", "--name=etcd4"));
        assert_eq!(renamed("docker stop etcd1\nrm etcd10\n", "etcd1", "etcd4"), "docker stop etcd4\nrm etcd10\n");
    }
}
