//! Where a host's programs are. Non-interactive logins and sudo often lack these directories.

use super::paths::{ADMIN_UNITS, KUBELET_UNIT};
use crate::model::shell::quote;

/// The last is Kubespray's on Flatcar.
const USUAL: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/opt/bin";

/// One line of shell code that adds them to `$PATH`.
/// Kubespray's `bin_dir` may have been given on Ansible's command line, so its kubelet unit is read too.
pub fn extend_path(bin_dir: Option<&str>) -> String {
    let declared = bin_dir.filter(|path| path.starts_with('/')).map(|path| format!(":{}", quote(path)));
    let declared = declared.unwrap_or_default();
    let find = format!(r#"grep -so -m 1 "^ExecStart=/[^ ]*/kubelet" {ADMIN_UNITS}{KUBELET_UNIT}.service"#);
    format!("started=$({find}); started=${{started#*=}}; PATH=$PATH{declared}${{started:+:${{started%/*}}}}:{USUAL}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::Rig;

    #[test]
    fn a_program_is_found_wherever_kubespray_has_put_it() {
        // Where it is, the inventory's `bin_dir`, and the kubelet unit.
        let cases = [
            ("/opt/bin", None, ""),
            ("/srv/our bin", Some("/srv/our bin"), ""),
            ("/srv/bin", None, "[Service]\nExecStart=/srv/bin/kubelet \\\n  $KUBELET_ARGS\n"),
        ];
        for (directory, bin_dir, unit) in cases {
            let rig = Rig::blank();
            rig.write("/etc/systemd/system/kubelet.service", unit);
            rig.write(&format!("{directory}/own-tool"), "");
            let code = format!("chmod +x '{directory}/own-tool'; {}; command -v own-tool", extend_path(bin_dir));
            assert_eq!(rig.sh(&code), format!("{directory}/own-tool\n"));
        }
    }

    #[test]
    fn the_working_directory_is_never_searched() {
        let path = Rig::blank().sh(&format!("{}; printf %s \"$PATH\"", extend_path(Some("bin"))));
        assert!(path.split(':').all(|directory| directory.starts_with('/')), "{path}");
    }
}
