//! RKE's nginx-proxy container, through which every host but the control planes reaches the API.

use crate::formats::address::API_PORT;
use crate::formats::docker_container::Container;
use crate::formats::executable::Processor;
use crate::layout::rke1::CONFD;
use crate::model::name::HostName;
use crate::model::{text, yaml};

/// The proxy on one host.
#[derive(Clone, Debug, Default)]
pub struct NginxProxy {
    /// As `uname -m` has it.
    pub architecture: String,
    pub is_listening: bool,
    pub container: Option<Container>,
    /// What its confd was built for.
    pub confd: Option<Processor>,
    pub log: String,
    /// The cluster's CA, where this login can read it.
    pub ca: String,
    /// `None` if the API could not be asked.
    pub has_node: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProxyProblem {
    WrongConfd,
    NoContainer,
    Unexplained,
}

impl NginxProxy {
    /// Some processors run their 32-bit forebears' programs, so a foreign confd is a fault only beside a silent port.
    pub fn problem(&self) -> Option<ProxyProblem> {
        let is_foreign =
            self.confd.zip(Processor::of_host(&self.architecture)).is_some_and(|(confd, own)| confd != own);
        match &self.container {
            None => Some(ProxyProblem::NoContainer),
            Some(container) if self.is_listening && container.state.running => None,
            Some(_) if is_foreign => Some(ProxyProblem::WrongConfd),
            Some(_) => Some(ProxyProblem::Unexplained),
        }
    }

    /// From the symptom to the cause, a link a line.
    pub fn chain(&self, host: &HostName) -> String {
        let mut links = Vec::from_iter((self.has_node == Some(false)).then(|| format!("{host} has no Node.")));
        let port = if self.is_listening { "Something listens" } else { "Nothing listens" };
        links.push(format!("{port} on 127.0.0.1:{API_PORT} of {host}, where its kubelet connects to the API."));
        links.push(match &self.container {
            Some(it) => format!("The container nginx-proxy ({}) is {}.", it.image_name(), it.state.status),
            None => "There is no container nginx-proxy.".to_owned(),
        });
        let complaint = self.log.lines().rfind(|line| line.to_lowercase().contains("exec format error"));
        let last_word = complaint.map(str::to_owned).unwrap_or(text::last_lines(&self.log, 1));
        if !last_word.is_empty() {
            links.push(format!("Its log says: {last_word}"));
        }
        links.extend(
            self.confd.map(|confd| format!("Its {CONFD} is built for {confd}, and the host is {}.", self.architecture)),
        );
        links.join("\n")
    }
}

impl ProxyProblem {
    pub fn advice(self) -> &'static str {
        match self {
            Self::WrongConfd => {
                "add -e confd=FILE, a static confd built for that host, or -e image=NAME with the right confd in it"
            }
            Self::NoContainer => "run `rke up`, which creates the container",
            Self::Unexplained => {
                "confd's architecture is not the cause; read `docker logs nginx-proxy`, then run `docker restart \
                 nginx-proxy`"
            }
        }
    }
}

/// What `rke up` does once cluster.yml names another image. `cluster_yml` is its text, if that is known.
pub fn rke_up_warning(cluster_yml: Option<&str>) -> String {
    let root = cluster_yml.and_then(|text| yaml::parse("", text).ok());
    let drain = |root: &yaml::Node| text::boolean(root.get("upgrade_strategy")?.get("drain")?.text()?);
    let verbs = match root.map(|root| drain(&root) == Some(true)) {
        Some(true) => "cordons and drains",
        Some(false) => "cordons",
        None => "cordons, and with upgrade_strategy.drain also drains,",
    };
    format!("`rke up` {verbs} each node whose nginx-proxy still has the old image, to recreate that container")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warning_says_whether_rke_up_drains() {
        for (cluster_yml, expected) in [
            (Some("nodes: []"), "cordons each"),
            (Some("upgrade_strategy: {drain: false}"), "cordons each"),
            (Some("upgrade_strategy: {drain: yes}"), "cordons and drains each"),
            (None, "with upgrade_strategy.drain"),
        ] {
            assert!(rke_up_warning(cluster_yml).contains(expected), "{cluster_yml:?}");
        }
    }
}
