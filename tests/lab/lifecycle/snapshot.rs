//! The snapshot that a run saves before it changes etcd.

use crate::harness::{Lab, lab, sh};

const BALLAST_VALUES: u64 = 40;
const BYTES_OF_A_VALUE: u64 = 120_000;
const ETCDCTL: &str =
    "$(for process in $(pgrep -x etcd); do echo /proc/$process/root$(readlink /proc/$process/exe)ctl; done)";

/// A process with etcd's name and environment, whose etcdctl must never be run.
const START_IMPOSTOR: &str = r#"mkdir /opt/impostor; cd /opt/impostor; cp /bin/sleep etcd
printf '#!/bin/sh\ntouch /opt/impostor/ran\n' > etcdctl; chmod +x etcdctl
systemd-run -q -u impostor -p User=nobody -p EnvironmentFile=-/etc/etcd.env /opt/impostor/etcd 600"#;

fn bytes_sent_by_the_operator() -> u64 {
    let counter =
        r#"$1 == "IpExt:" { if (at) print $at; else for (i = 1; i <= NF; i++) if ($i == "OutOctets") at = i }"#;
    lab(&["run", "awk", counter, "/proc/net/netstat"]).exits(0).stdout.trim().parse().unwrap()
}

/// Gives the bytes that were sent to the hosts, once both copies have proved equal.
fn save(cluster: &Lab) -> u64 {
    let before = bytes_sent_by_the_operator();
    let said = cluster.apply_steps("  - {name: Save, etcd.snapshot: {}}\n").exits(0).all();
    let sent = bytes_sent_by_the_operator() - before;
    let places = regex::Regex::new(r"verified snapshot at\s+(\S+)\s+and\s+(\w+):(\S+)").unwrap();
    let (_, [here, host, there]) = places.captures(&said).expect(&said).extract();
    let etcdutl = cluster.dir.join("root/opt/judge/etcdutl");
    lab(&["run", etcdutl.to_str().unwrap(), "snapshot", "status", here]).exits(0);
    assert_eq!(sh(host, &format!("sha256sum {there}"))[..64], lab(&["run", "sha256sum", here]).stdout[..64]);
    assert_eq!(sh(host, &format!("stat -c %a {there}")).trim(), "600");
    sent
}

pub fn is_uploaded_only_if_the_host_cannot_save_it(cluster: &Lab, members: &[&str]) {
    let on_members = |script: &str| members.iter().for_each(|host| drop(sh(host, script)));
    let value = "x".repeat(BYTES_OF_A_VALUE as usize);
    for _ in 0..BALLAST_VALUES {
        lab(&["etcd", members[0], "put", "ballast", &value]).exits(0);
    }
    let ballast = BALLAST_VALUES * BYTES_OF_A_VALUE;

    on_members(START_IMPOSTOR);
    let sent = save(cluster);
    assert!(sent < ballast / 2, "{sent} bytes were sent");
    on_members("systemctl stop impostor; test ! -e /opt/impostor/ran; rm -r /opt/impostor");

    on_members(&format!("chmod -x {ETCDCTL}"));
    let sent = save(cluster);
    assert!(sent > ballast, "{sent} bytes were sent");
    on_members(&format!("chmod +x {ETCDCTL}"));
}
