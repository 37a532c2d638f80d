//! Whether a host's kubelet runs, and whether it would start again. Only kubelet brings a static pod back.

use crate::formats::address::Address;
use crate::formats::certificate;
use crate::formats::log::Log;
use crate::formats::sections::Sections;
use crate::layout::paths::{KUBELET_LOG, KUBELET_UNIT};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KubeletState {
    Up,
    Stopped,
    /// It has failed, and systemd does not start it again.
    Failed,
    /// It is starting, or keeps failing.
    NotUp,
    /// Its unit is missing or masked.
    NoUnit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClientCertificate {
    /// It is valid, or kubelet authenticates in another way.
    Usable,
    Missing {
        path: String,
    },
    Expired {
        path: String,
    },
}

#[derive(Clone, Debug)]
pub struct Kubelet {
    pub state: KubeletState,
    pub certificate: ClientCertificate,
    /// That certificate, without its key. Empty if there is none.
    pub certificate_pem: String,
    /// The API server that its kubeconfig names. `None` if that file is missing or names none.
    pub server: Option<Address>,
    /// Whether it has a token with which to get a certificate.
    can_bootstrap: bool,
    pub has_config: bool,
    /// The files that the running process was started with, and that are gone.
    pub missing_files: Vec<String>,
    /// The files that its configuration names, and that are not there.
    pub missing_inputs: Vec<String>,
    pub runtime_is_down: bool,
    runtime_is_enabled: bool,
    pub log: Log,
}

impl Kubelet {
    /// `now` is the host's clock, in seconds since 1970.
    pub fn parse(sections: &Sections, now: f64) -> Self {
        let unit_has = |line: &str| sections.text("unit").lines().any(|other| other == line);
        let state = if sections.has("up") {
            KubeletState::Up
        } else if !unit_has("LoadState=loaded") {
            KubeletState::NoUnit
        } else if unit_has("ActiveState=failed") {
            KubeletState::Failed
        } else if unit_has("ActiveState=inactive") {
            KubeletState::Stopped
        } else {
            KubeletState::NotUp
        };
        let path = sections.text("certificate-path").to_owned();
        let has_expired = |pem: &str| certificate::expiry(pem).is_some_and(|end| end.as_second() as f64 <= now);
        let certificate = match sections.get("certificate") {
            None if !path.is_empty() => ClientCertificate::Missing { path },
            Some(pem) if has_expired(pem) => ClientCertificate::Expired { path },
            _ => ClientCertificate::Usable,
        };
        Self {
            state,
            certificate,
            certificate_pem: sections.text("certificate").to_owned(),
            server: Address::parse(sections.text("server")).ok(),
            has_config: sections.has("config"),
            missing_inputs: sections.lines("config"),
            can_bootstrap: sections.has("bootstrap"),
            missing_files: sections.lines("missing"),
            runtime_is_down: sections.has("runtime-down"),
            runtime_is_enabled: sections.has("runtime-enabled"),
            log: Log::parse(sections.text("log")),
        }
    }

    pub fn is_failing(&self) -> bool {
        matches!(self.state, KubeletState::NotUp | KubeletState::Failed)
    }

    /// Requires that it would start a static pod now.
    pub fn require_up(&self, host: &HostName) -> Result<()> {
        if self.state != KubeletState::Up {
            return Err(self.is_not_up(host));
        }
        if self.runtime_is_down {
            return Err(runtime_is_down(host));
        }
        Ok(())
    }

    /// Requires that it would be up after a start or a restart.
    pub fn require_can_start(&self, host: &HostName) -> Result<()> {
        let cannot = |why: String| Fault::new(format!("kubelet on {host} could not start again: {why}"));
        let renew = format!("issue a new certificate: runbook apply repair-node -i INVENTORY -e node={host}");
        match &self.certificate {
            _ if self.can_bootstrap => {}
            ClientCertificate::Missing { path } => return Err(cannot(format!("{path} is missing")).hint(renew)),
            ClientCertificate::Expired { path } => {
                return Err(cannot(format!("the certificate in {path} has expired")).hint(renew));
            }
            ClientCertificate::Usable => {}
        }
        if let Some(path) = self.missing_files.first().filter(|_| !self.can_bootstrap) {
            return Err(cannot(format!("{path} is missing")).hint("put that file back first"));
        }
        match self.state {
            KubeletState::NoUnit => Err(cannot("its unit is missing or masked".to_owned())
                .hint(format!("install the unit, or run `systemctl unmask {KUBELET_UNIT}` on {host}"))),
            KubeletState::NotUp => Err(self.is_not_up(host)),
            // kubelet's unit may start an enabled runtime.
            _ if self.runtime_is_down && !self.runtime_is_enabled => Err(runtime_is_down(host)),
            KubeletState::Up | KubeletState::Stopped | KubeletState::Failed => Ok(()),
        }
    }

    fn is_not_up(&self, host: &HostName) -> Fault {
        let mut message = format!("kubelet is not running on {host}, so no static pod would start again there");
        if let Some(line) = self.log.last_failure().filter(|_| self.is_failing()) {
            message += &format!("; its last error: {line}");
        }
        Fault::new(message).hint(format!("get kubelet running first; check {KUBELET_LOG} on {host}"))
    }
}

fn runtime_is_down(host: &HostName) -> Fault {
    Fault::new(format!("the container runtime is not running on {host}, so no static pod would start again there"))
        .hint("start the container runtime first")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::node::kubelet::ClientCertificate::*;
    use crate::decide::node::kubelet::KubeletState::*;

    fn kubelet(state: KubeletState, certificate: ClientCertificate) -> Kubelet {
        Kubelet { state, certificate, ..Kubelet::parse(&Sections::default(), 0.0) }
    }

    #[test]
    fn running_now_and_starting_again_are_two_questions() {
        let missing = || Missing { path: "client.pem".into() };
        let cases = [
            (kubelet(Up, Usable), true, true),
            (kubelet(Stopped, Usable), false, true),
            (kubelet(NotUp, Usable), false, false),
            (kubelet(NoUnit, Usable), false, false),
            (kubelet(Up, missing()), true, false),
            (kubelet(Stopped, Expired { path: "client.pem".into() }), false, false),
            (Kubelet { can_bootstrap: true, ..kubelet(Up, missing()) }, true, true),
            (Kubelet { missing_files: vec!["config.yaml".into()], ..kubelet(Up, Usable) }, true, false),
            (Kubelet { runtime_is_down: true, ..kubelet(Up, Usable) }, false, false),
            (Kubelet { runtime_is_down: true, runtime_is_enabled: true, ..kubelet(Up, Usable) }, false, true),
        ];
        for (kubelet, is_up, can_start) in cases {
            assert_eq!(kubelet.require_up(&"h".into()).is_ok(), is_up, "{kubelet:?}");
            assert_eq!(kubelet.require_can_start(&"h".into()).is_ok(), can_start, "{kubelet:?}");
        }
    }
}
