//! Rewrites the settings that name an API endpoint, leaving every other line alone.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::address::Address;
use super::certificate::key_pins;
use crate::model::fault::Result;
use crate::model::yaml::edit::{Editor, Path, Scalar};

/// Where clients should go, and where they must no longer go.
pub struct Redirect<'a> {
    pub to: &'a Address,
    /// Hosts, or `host:port` pairs where only that port is given up.
    pub from: &'a [String],
}

/// Sets each `key` whose value is stale. `text` may be a whole document, or one line of it.
/// What is not YAML names no server.
fn rewrite(text: &str, key: &str, new: Scalar<'_>, is_stale: impl Fn(&str) -> bool) -> Result<String> {
    let Ok(mut editor) = Editor::new(text).map(Editor::editing_shared) else { return Ok(text.to_owned()) };
    for path in editor.find(key) {
        if is_stale(editor.text_at(&path)) {
            editor.set(&path, new)?;
        }
    }
    Ok(editor.into_text())
}

/// Those of a whole kubeconfig, or of one line of it.
pub fn servers(kubeconfig: &str) -> Vec<Address> {
    let Ok(editor) = Editor::new(kubeconfig) else { return Vec::new() };
    editor.find("server").iter().filter_map(|path| Address::parse(editor.text_at(path)).ok()).collect()
}

/// Sets the CAs that a kubeconfig trusts.
pub fn with_ca(kubeconfig: &str, bundle: &str) -> Result<String> {
    let new = BASE64_STANDARD.encode(bundle);
    rewrite(kubeconfig, "certificate-authority-data", Scalar::Plain(&new), |old| old != new)
}

impl Redirect<'_> {
    pub fn is_stale(&self, server: &Address) -> bool {
        server != self.to && (self.from.contains(&server.host) || self.from.contains(&server.to_string()))
    }

    pub fn kubeconfig(&self, text: &str) -> Result<String> {
        rewrite(text, "server", Scalar::Plain(&self.to.url()), |server| {
            Address::parse(server).is_ok_and(|server| self.is_stale(&server))
        })
    }

    /// A join trusts this kubeconfig and goes wherever it says, so its CA is mended along with its server.
    pub fn cluster_info(&self, text: &str, ca: &str) -> Result<String> {
        let new = BASE64_STANDARD.encode(ca);
        rewrite(&self.kubeconfig(text)?, "certificate-authority-data", Scalar::Plain(&new), |encoded| {
            let held = key_pins(&String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()));
            !key_pins(ca).iter().all(|pin| held.contains(pin))
        })
    }

    /// kubeadm refuses a control-plane join while there is no endpoint, so a missing one is added.
    pub fn cluster_configuration(&self, text: &str) -> Result<String> {
        let Ok(mut editor) = Editor::new(text) else { return Ok(text.to_owned()) };
        let path = Path::of(&["controlPlaneEndpoint"]);
        if Address::parse(editor.text_at(&path)).is_ok_and(|current| !self.is_stale(&current)) {
            return Ok(text.to_owned());
        }
        let endpoint = self.to.to_string();
        let new = if self.to.host.contains(':') { Scalar::SingleQuoted(&endpoint) } else { Scalar::Plain(&endpoint) };
        editor.set(&path, new)?;
        Ok(editor.into_text())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_stale_addresses_are_rewritten() {
        let redirect = Redirect { to: &Address::parse("10.0.0.2").unwrap(), from: &["10.0.0.1".to_owned()] };
        assert_eq!(
            redirect.kubeconfig(
                "a:\n  server: \"https://10.0.0.1:6443\" # a\r\nb:\n  server: https://10.0.0.11:6443\nname: 10.0.0.1\n"
            ).unwrap(),
            "a:\n  server: https://10.0.0.2:6443 # a\r\nb:\n  server: https://10.0.0.11:6443\nname: 10.0.0.1\n"
        );
        for before in ["a: 1\n", "a: 1\ncontrolPlaneEndpoint: \"\"\n", "a: 1\ncontrolPlaneEndpoint: 10.0.0.1\n"] {
            assert_eq!(redirect.cluster_configuration(before).unwrap(), "a: 1\ncontrolPlaneEndpoint: 10.0.0.2:6443\n");
        }
        assert_eq!(
            redirect.cluster_configuration("controlPlaneEndpoint: lb:443\n").unwrap(),
            "controlPlaneEndpoint: lb:443\n"
        );
    }

    #[test]
    fn a_whole_kubeconfig_and_a_single_line_of_it_take_an_ipv6_address() {
        let redirect = Redirect { to: &Address::parse("[fd00::2]:6443").unwrap(), from: &["10.0.0.1".to_owned()] };
        for text in [
            "    server: https://@",
            "- server: https://@\r",
            "clusters:\n- cluster:\n    server: https://@\n  name: \"\"\n",
        ] {
            assert_eq!(
                redirect.kubeconfig(&text.replace('@', "10.0.0.1:6443")).unwrap(),
                text.replace('@', "[fd00::2]:6443")
            );
        }
        assert_eq!(redirect.cluster_configuration("a: 1\n").unwrap(), "a: 1\ncontrolPlaneEndpoint: '[fd00::2]:6443'\n");
    }

    #[test]
    fn a_stale_address_that_cannot_be_edited_is_seen_and_refused() {
        let redirect = Redirect { to: &Address::parse("10.0.0.2").unwrap(), from: &["10.0.0.1".to_owned()] };
        let json = r#"{"clusters": [{"cluster": {"server": "https://10.0.0.1:6443"}}]}"#;
        assert_eq!(servers(json), [Address::parse("10.0.0.1").unwrap()]);
        assert!(redirect.kubeconfig(json).is_err());
        assert!(redirect.kubeconfig(&json.replace("0.1:", "0.3:")).is_ok());
        assert!(redirect.cluster_configuration("{controlPlaneEndpoint: 10.0.0.1}").is_err());
    }
}
