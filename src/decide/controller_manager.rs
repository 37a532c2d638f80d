//! The controller-manager as a static pod, and as a systemd unit made from that pod's manifest.

use crate::formats::manifest;
use crate::formats::sections::Sections;
use crate::model::Value;
use crate::model::fault::{Fault, Result};

pub const POD: &str = "kube-controller-manager";
pub const UNIT: &str = "runbook-controller-manager.service";
/// SELinux lets systemd start programs from a `bin` under /opt, and /usr may be read-only.
pub const PROGRAM: &str = "/opt/runbook/bin/kube-controller-manager";
/// systemd's own, so what is found here is found by the unit.
pub const UNIT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// How the controller-manager stands on one host.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    /// Empty if it has none, neither with kubelet nor stopped.
    pub manifest: String,
    pub is_with_kubelet: bool,
    pub pod_runs: bool,
    pub has_unit: bool,
    pub unit_runs: bool,
    pub has_rbd: bool,
    pub has_api_server: bool,
}

impl Instance {
    pub fn parse(sections: &Sections) -> Self {
        Self {
            manifest: sections.get("manifest").unwrap_or_default().to_owned(),
            is_with_kubelet: sections.has("enabled"),
            pod_runs: sections.has("running"),
            has_unit: sections.has("unit"),
            unit_runs: sections.has("active"),
            has_rbd: sections.has("rbd"),
            has_api_server: sections.has("api"),
        }
    }

    pub fn flag(&self, name: &str) -> Option<String> {
        manifest::flags(&self.manifest)?.get(name).map(str::to_owned)
    }

    pub fn port(&self) -> u16 {
        self.flag("secure-port").and_then(|port| port.parse().ok()).unwrap_or(10257)
    }

    /// The same program with the same arguments and environment, and with each mounted path as the host has it.
    pub fn unit(&self) -> Result<String> {
        let cannot = |why: &str| {
            Fault::new(format!("the controller-manager's manifest {why}"))
                .hint("rewrite the manifest in the form that kubeadm generates, then try again")
        };
        let container = manifest::container(&self.manifest).unwrap_or_default();
        let list = |key: &str| container[key].as_array().cloned().unwrap_or_default();
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let words: Vec<String> = [list("command"), list("args")].concat().iter().map(text).collect();
        let (_, arguments) = words
            .split_first()
            .filter(|(program, _)| program.rsplit('/').next() == Some(POD))
            .ok_or_else(|| cannot("does not run kube-controller-manager directly"))?;
        let mut variables = list("env");
        if words.iter().any(|word| word.contains("$(")) || variables.iter().any(|it| !it["valueFrom"].is_null()) {
            return Err(cannot("uses `$(...)` or `valueFrom`, which only kubelet can resolve"));
        }
        variables.retain(|variable| variable["name"] != "PATH");
        let on_host = |word: &str| {
            let (flag, value) = word.split_at(word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1));
            let path = |part: &str| manifest::host_path(&self.manifest, part).unwrap_or(part.to_owned());
            flag.to_owned() + &value.split(',').map(path).collect::<Vec<_>>().join(",")
        };
        let setting =
            |it: &Value| format!("{}={}", text(&it["name"]), on_host(it["value"].as_str().unwrap_or_default()));
        let environment: String =
            variables.iter().map(|it| format!("Environment={}\n", quoted(&setting(it)))).collect();
        let arguments: String =
            arguments.iter().map(|word| format!(" \\\n  {}", quoted(&on_host(word)).replace('$', "$$"))).collect();
        Ok(format!(
            "[Unit]\nDescription=kube-controller-manager on the host, in place of its static pod\nStartLimitIntervalSec=0\n\n\
             [Service]\nEnvironment=PATH={UNIT_PATH}\n{environment}ExecStart={PROGRAM}{arguments}\nRestart=always\nRestartSec=2\n\n\
             [Install]\nWantedBy=multi-user.target\n"
        ))
    }
}

/// One word of a unit file.
fn quoted(word: &str) -> String {
    let escaped = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '%' => "%%".to_owned(),
        _ if character.is_ascii_control() => format!("\\x{:02x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", word.chars().map(escaped).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit(container: &str) -> Result<String> {
        let manifest = format!(
            "spec: {{volumes: [{{name: k, hostPath: {{path: /srv/k}}}}], containers: \
             [{{volumeMounts: [{{name: k, mountPath: /k}}], {container}}}]}}"
        );
        Instance { manifest, ..Instance::default() }.unit()
    }

    #[test]
    fn every_argument_reaches_the_program_as_it_was_but_for_mounted_paths() {
        let unit = unit(
            r#"command: [kube-controller-manager, '--controllers=*,x', --ca=/k/ca.crt], args: ["--n=a \"b\" 5% $c\n", --v, 4],
               env: [{name: NO_PROXY, value: 'a,$b'}]"#,
        )
        .unwrap();
        let expected = r#"Environment="NO_PROXY=a,$b"
ExecStart=/opt/runbook/bin/kube-controller-manager \
  "--controllers=*,x" \
  "--ca=/srv/k/ca.crt" \
  "--n=a \"b\" 5%% $$c\x0a" \
  "--v" \
  "4"
"#;
        assert!(unit.contains(expected), "{unit}");
    }

    #[test]
    fn what_cannot_be_carried_over_is_refused() {
        for container in ["command: [sh, -c, x]", "args: [--v=2]", "command: [kube-controller-manager, --a=$(B)]"] {
            assert!(unit(container).is_err(), "{container}");
        }
    }
}
