//! What a node's files must be after each phase of a rotation.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::decide::host_change::{Files, HostChange};
use crate::formats::certificate::{self, is_issued_by, union, without};
use crate::formats::kubeconfig::Kubeconfig;
use crate::formats::{manifest, repoint};
use crate::layout::kubeadm::certificates::{Authority, KUBECONFIGS, RETIRED_CAS, ROTATION_DIR, SIGNING_CA, Server};
use crate::layout::kubeadm::{API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER};
use crate::layout::paths::{ADMIN_KUBECONFIG, KUBELET_KUBECONFIG, KUBERNETES_DIR, ROOT_KUBECONFIG, manifest_path};
use crate::model::fault::{Fault, Result};

const SIGNING_FLAG: &str = "cluster-signing-cert-file";

/// Each must have ended on all nodes before the next starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Phase {
    Trust,
    Issue,
    Kubelet,
    Serve,
    Drop,
    Finish,
}

impl Phase {
    pub fn summary(self) -> &'static str {
        match self {
            Self::Trust => "trust the new CAs and key beside the old ones",
            Self::Issue => "sign with the new CAs and key, and issue the control plane's certificates again",
            Self::Kubelet => "give kubelet a certificate from the new CA",
            Self::Serve => "serve the API with a certificate from the new CA",
            Self::Drop => "stop trusting the old CAs and key",
            Self::Finish => "remove the rotation's own files",
        }
    }

    /// What is trusted. kubeadm signs with the first certificate of a bundle.
    pub fn bundle(self, own: &str, new: &str) -> String {
        match self {
            Self::Trust => union(own, new),
            Self::Issue | Self::Kubelet | Self::Serve => union(new, own),
            Self::Drop | Self::Finish => new.to_owned(),
        }
    }
}

/// One node, and the new CAs and keys by their names in the PKI directory.
pub struct Rotation<'a> {
    pub phase: Phase,
    pub new: &'a Files,
    pub files: &'a Files,
    pub pki_dir: &'a str,
    pub is_control_plane: bool,
}

fn kubeconfig_paths() -> impl Iterator<Item = String> {
    KUBECONFIGS.into_iter().map(|name| format!("{KUBERNETES_DIR}/{name}"))
}

/// The paths that a rotation reads on a node.
pub fn paths(pki_dir: &str) -> Vec<String> {
    let others = [pki_dir, KUBELET_KUBECONFIG, ROOT_KUBECONFIG].map(str::to_owned);
    kubeconfig_paths().chain(others).chain([API_SERVER, CONTROLLER_MANAGER, ETCD].map(manifest_path)).collect()
}

impl Rotation<'_> {
    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.pki_dir)
    }

    fn own(&self, name: &str) -> &str {
        self.files.get(&self.path(name)).map_or("", String::as_str)
    }

    /// Each CA that is rotated, with its new certificate.
    fn authorities(&self) -> impl Iterator<Item = (Authority, &String)> {
        Authority::ALL.into_iter().filter_map(|it| Some((it, self.new.get(&format!("{}.crt", it.file()))?)))
    }

    pub fn new_ca(&self) -> &str {
        self.new.get("ca.crt").map_or("", String::as_str)
    }

    fn is_from_new_ca(&self, path: &str, text: &str, ca: &str) -> bool {
        let embedded = path.ends_with(".conf").then(|| Kubeconfig::parse(text).credentials("")).flatten();
        is_issued_by(embedded.as_ref().map_or(text, |pair| &pair.certificate), ca)
    }

    /// The certificates and kubeconfigs that this phase must issue again, each with its new CA.
    fn due(&self) -> Vec<(String, &str)> {
        let mut all: Vec<(String, &str)> = Vec::new();
        if self.is_control_plane && self.phase == Phase::Serve {
            all.push((self.path(&format!("{}.crt", Server::Api.file())), self.new_ca()));
        }
        if self.is_control_plane && self.phase == Phase::Issue {
            all.extend(kubeconfig_paths().map(|path| (path, self.new_ca())));
            for (authority, ca) in self.authorities() {
                all.extend(authority.clients_and_peers().iter().map(|name| (self.path(&format!("{name}.crt")), &**ca)));
            }
        }
        all.retain(|(path, ca)| self.files.get(path).is_some_and(|text| !self.is_from_new_ca(path, text, ca)));
        all
    }

    /// The files on which `kubeadm certs renew` issues what is due from the new CAs. `None` if nothing is due.
    pub fn renewal_input(&self) -> Option<Files> {
        let due = self.due();
        let mut given: Files = self.new.iter().map(|(name, text)| (self.path(name), text.clone())).collect();
        for (path, _) in &due {
            let key = path.strip_suffix(".crt").map(|stem| format!("{stem}.key"));
            let pair = [Some(path.clone()), key].into_iter().flatten();
            given.extend(pair.filter_map(|path| Some((path.clone(), self.files.get(&path)?.clone()))));
        }
        (!due.is_empty()).then_some(given)
    }

    /// `renewed` is what kubeadm has made of `renewal_input`.
    pub fn change(&self, renewed: &Files) -> Result<HostChange> {
        let mut wanted = Files::new();
        for (path, ca) in self.due() {
            let new = renewed.get(&path).filter(|text| self.is_from_new_ca(&path, text, ca));
            let not_renewed = || Fault::new(format!("kubeadm has not issued {path} from the new CA"));
            wanted.insert(path.clone(), new.ok_or_else(not_renewed)?.clone());
            let key = path.strip_suffix(".crt").map(|stem| format!("{stem}.key"));
            wanted.extend(key.and_then(|key| Some((key.clone(), renewed.get(&key)?.clone()))));
        }
        let mut change = HostChange::new(self.phase.summary());
        match self.phase {
            Phase::Serve => {}
            Phase::Finish => {
                let staged = self.files.keys().filter(|path| path.starts_with(&self.path(&format!("{ROTATION_DIR}/"))));
                staged.for_each(|path| change.remove(self.files, path));
            }
            // A control-plane node has its bundles from the phase before, so its pods need no restart.
            Phase::Kubelet if self.is_control_plane => {}
            Phase::Trust | Phase::Issue | Phase::Kubelet | Phase::Drop => {
                self.set_bundles(&mut wanted)?;
                if self.is_control_plane {
                    self.set_signers(&mut wanted, &mut change)?;
                }
            }
        }
        wanted.iter().for_each(|(path, text)| change.write(self.files, path, text));
        if !change.files.is_empty() && !matches!(self.phase, Phase::Serve | Phase::Finish) {
            change.restarts_kubelet = true;
            let has_etcd = self.authorities().any(|(authority, _)| authority == Authority::Etcd);
            let pods = [API_SERVER, CONTROLLER_MANAGER, SCHEDULER].into_iter().chain(has_etcd.then_some(ETCD));
            change.pods.extend(pods.filter(|_| self.is_control_plane));
        }
        Ok(change)
    }

    fn set_bundles(&self, wanted: &mut Files) -> Result<()> {
        for (name, new) in self.new.iter().filter(|(name, _)| !name.ends_with(".key")) {
            if !self.own(name).is_empty() {
                wanted.insert(self.path(name), self.phase.bundle(self.own(name), new));
            }
        }
        for path in kubeconfig_paths().chain([KUBELET_KUBECONFIG.to_owned()]) {
            let Some(own) = self.files.get(&path) else { continue };
            let bundle = self.phase.bundle(&Kubeconfig::parse(own).ca(), self.new_ca());
            let text = repoint::with_ca(wanted.get(&path).unwrap_or(own), &bundle).map_err(|it| it.within(&path))?;
            wanted.insert(path, text);
        }
        let admin = self.files.get(ADMIN_KUBECONFIG);
        if let Some(new) = wanted.get(ADMIN_KUBECONFIG).filter(|_| self.files.get(ROOT_KUBECONFIG) == admin) {
            wanted.insert(ROOT_KUBECONFIG.to_owned(), new.clone());
        }
        Ok(())
    }

    fn set_signers(&self, wanted: &mut Files, change: &mut HostChange) -> Result<()> {
        if self.phase >= Phase::Issue {
            let keys = self.new.iter().filter(|(name, _)| name.ends_with(".key"));
            wanted.extend(keys.map(|(name, key)| (self.path(name), key.clone())));
            let old = self.authorities().map(|(it, new)| without(self.own(&format!("{}.crt", it.file())), new));
            wanted.insert(self.path(RETIRED_CAS), union(self.own(RETIRED_CAS), &old.collect::<String>()));
        }
        let signer = if self.phase == Phase::Drop {
            change.remove(self.files, &self.path(SIGNING_CA));
            "ca.crt"
        } else {
            let bundle = self.phase.bundle(self.own("ca.crt"), self.new_ca());
            wanted.extend(certificate::split(&bundle).into_iter().next().map(|first| (self.path(SIGNING_CA), first)));
            SIGNING_CA
        };
        let path = manifest_path(CONTROLLER_MANAGER);
        let own = self.files.get(&path).ok_or_else(|| Fault::new(format!("there is no {path}")))?;
        if manifest::flags(own).is_some_and(|flags| flags.get(SIGNING_FLAG).is_some()) {
            change.edit(self.files, &path, &manifest::with_flag(own, SIGNING_FLAG, Some(&self.path(signer)), "")?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::{CA as OLD, FOREIGN_CA as NEW};
    use crate::decide::host_change::NewFile;
    use crate::formats::address::Address;
    use crate::formats::kubeconfig::with_certificate_file;

    fn after(phase: Phase, files: &mut Files, is_control_plane: bool) -> HostChange {
        let new = [("ca.crt".into(), NEW.into()), ("ca.key".into(), "new key".into())].into();
        let change =
            Rotation { phase, new: &new, files, pki_dir: "/p", is_control_plane }.change(&Files::new()).unwrap();
        for (path, file) in change.files.clone() {
            match file {
                NewFile::Content(bytes) => files.insert(path, String::from_utf8(bytes).unwrap()),
                _ => files.remove(&path),
            };
        }
        change
    }

    fn node() -> Files {
        let manager = format!("spec:\n  containers:\n  - command:\n    - --{SIGNING_FLAG}=/p/ca.crt\n");
        let kubeconfig = with_certificate_file(&Address::parse("api").unwrap(), OLD, "/c");
        let files = [("/p/ca.crt", OLD), ("/p/ca.key", "old key"), (KUBELET_KUBECONFIG, &kubeconfig)];
        files
            .map(|(path, text)| (path.into(), text.into()))
            .into_iter()
            .chain([(manifest_path(CONTROLLER_MANAGER), manager)])
            .collect()
    }

    #[test]
    fn the_key_always_fits_the_first_ca_and_the_old_one_is_trusted_until_the_drop() {
        let mut files = node();
        for (phase, trusted, key) in [
            (Phase::Trust, [OLD, NEW].concat(), "old key"),
            (Phase::Issue, [NEW, OLD].concat(), "new key"),
            (Phase::Drop, NEW.to_owned(), "new key"),
        ] {
            assert_eq!(after(phase, &mut files, true).pods.len(), 3);
            assert!(after(phase, &mut files, true).is_empty(), "{phase:?} is repeated");
            assert_eq!((&files["/p/ca.crt"], &*files["/p/ca.key"]), (&trusted, key));
            assert_eq!(Kubeconfig::parse(&files[KUBELET_KUBECONFIG]).ca(), trusted);
            let flags = manifest::flags(&files[&manifest_path(CONTROLLER_MANAGER)]).unwrap();
            assert_eq!(files[flags.get(SIGNING_FLAG).unwrap()], certificate::split(&trusted)[0]);
        }
        assert_eq!(files.remove("/p/retired-ca.crt").unwrap(), OLD);
        assert!(files.keys().eq(node().keys()));
    }

    #[test]
    fn a_worker_gets_no_key() {
        let mut files = node();
        for phase in [Phase::Trust, Phase::Kubelet, Phase::Drop] {
            let change = after(phase, &mut files, false);
            assert!(change.restarts_kubelet && change.pods.is_empty());
            assert!(change.files.keys().eq([KUBELET_KUBECONFIG, "/p/ca.crt"]));
        }
    }
}
