//! What the scripts find on a machine.

use serde_json::json;

use super::machine::Machine;
use super::rancher::Answer;
use crate::layout::rke2::{AGENT, SERVER, SYSTEM_AGENT, machine_script, rancher_script};
use crate::shell::rig::Rig;

/// A unit is stopped unless /run/UNIT says more of it. The system agent's variables are in /run/environment.
const SYSTEMCTL: &str = r#"systemctl() {
  for last; do :; done
  if [ "$3" = Environment ]; then cat /run/environment; else cat "/run/$last" || echo ActiveState=inactive; fi 2> /dev/null || :
}"#;

/// Rancher has a certificate that the system's roots verify, and so does the CA `right`.
const CURL: &str = r#"curl() {
  case $* in
    *--cacert*) [ "$(cat)" = right ] || { echo 'curl: (60) unknown issuer' >&2 && return 60; } ;;
    *' -i '*) printf 'HTTP/1.1 200 OK\n\npong' ;;
  esac
}"#;

const STRICT: &str = "Environment=CATTLE_LOGLEVEL=info CATTLE_AGENT_STRICT_VERIFY=true\n";
const CONNECTION: &str = "/var/lib/rancher/agent/rancher2_connection_info.json";

type Files<'a> = &'a [(&'a str, &'a str)];

fn machine_with(files: Files<'_>) -> Machine {
    let rig = Rig::blank();
    for (path, text) in files {
        rig.write(path, text);
    }
    Machine::parse(&rig.sections(SYSTEMCTL, machine_script()), 0.0)
}

fn units(machine: &Machine) -> Vec<&'static str> {
    machine.units.iter().map(|unit| unit.name).collect()
}

fn connection() -> String {
    json!({"kubeConfig": "clusters:\n- cluster:\n    server: https://rancher.test\n"}).to_string()
}

#[test]
fn the_connection_file_is_where_the_agents_configuration_says() {
    let text = connection();
    let connection = text.as_str();
    let cases: [Files<'_>; 3] = [
        &[(CONNECTION, connection), ("/etc/rancher/agent/cattle-id", "id")],
        &[
            ("/etc/rancher/agent/config.yaml", "connectionInfoFile: /etc/rancher/agent/var/connection.json\n"),
            ("/etc/rancher/agent/var/connection.json", connection),
            ("/etc/rancher/agent/cattle-id", "id"),
        ],
        &[
            ("/run/environment", "Environment=CATTLE_AGENT_CONFIG=/srv/agent/config.yaml\n"),
            ("/srv/agent/config.yaml", "remoteEnabled: true\nconnectionInfoFile: /srv/var/connection.json\n"),
            ("/srv/var/connection.json", connection),
            ("/srv/agent/cattle-id", "id"),
        ],
    ];
    for files in cases {
        let machine = machine_with(files);
        assert_eq!((units(&machine), machine.cattle_id.as_deref()), (vec![SYSTEM_AGENT], Some("id")), "{files:?}");
        assert_eq!(machine.registration.unwrap().url, "https://rancher.test");
    }
}

#[test]
fn an_environment_file_overrides_the_units_strictness() {
    let text = connection();
    let connection = text.as_str();
    for (unit, file, expected) in [
        ("", "", false),
        (STRICT, "", true),
        (STRICT, "CATTLE_AGENT_STRICT_VERIFY=false", false),
        ("", "CATTLE_AGENT_STRICT_VERIFY=\"True\"", true),
    ] {
        let files: Files<'_> =
            &[(CONNECTION, connection), ("/run/environment", unit), ("/etc/default/rancher-system-agent", file)];
        assert_eq!(machine_with(files).registration.unwrap().is_strict, expected, "{unit} {file}");
    }
}

#[test]
fn a_strict_agent_does_not_fall_back_on_the_systems_roots() {
    let rig = Rig::blank();
    for (ca, is_strict, is_trusted) in
        [("", false, true), ("wrong", false, true), ("right", true, true), ("wrong", true, false), ("", true, false)]
    {
        let answer = Answer::parse(&rig.sections(CURL, rancher_script("https://rancher.test", ca, is_strict)), 0.0);
        let Answer::Pong { distrust, .. } = &answer else { panic!("{answer:?}") };
        assert_eq!(distrust.is_none(), is_trusted, "{ca:?}, strict: {is_strict}");
    }
}

#[test]
fn without_rancher_the_unit_is_the_one_that_runs_or_is_enabled_or_has_run() {
    const ENABLED: &str = "ActiveState=inactive\nUnitFileState=enabled\n";
    const AGENT_DATA: (&str, &str) = ("/var/lib/rancher/rke2/agent/kubelet.kubeconfig", "");
    const SERVER_DATA: (&str, &str) = ("/var/lib/rancher/rke2/server/db/etcd/name", "");
    let cases: [(Files<'_>, Option<&str>); 7] = [
        (&[("/run/rke2-agent", ENABLED)], Some(AGENT)),
        (&[AGENT_DATA], Some(AGENT)),
        (&[("/run/rke2-server", ENABLED)], Some(SERVER)),
        (&[AGENT_DATA, SERVER_DATA, ("/run/rke2-agent", ENABLED)], Some(SERVER)),
        (&[SERVER_DATA, ("/run/rke2-agent", "ActiveState=active\n")], Some(AGENT)),
        (&[SERVER_DATA, ("/etc/rancher/agent/cattle-id", "id")], None),
        (&[], None),
    ];
    for (files, expected) in cases {
        let machine = machine_with(files);
        assert_eq!(units(&machine), Vec::from_iter(expected), "{files:?}");
        assert_eq!(machine.is_server(), expected == Some(SERVER), "{files:?}");
    }
}
