//! An RKE1 worker whose nginx-proxy has a confd for another processor. RKE, rke-tools and confd are stand-ins.

use serde_json::Value;

use crate::failing::{arguments, fail_each_step};
use crate::harness::{Lab, address, kubectl, on, power, sh, try_kubectl};
use crate::support::{eventually, run};

const MENDED: &str = "lab.test/rke-tools:v0.1.78-confd";

pub fn stage(what: &str) {
    run(std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/rancher/stage")).arg(what)).exits(0);
}

fn container(host: &str) -> Value {
    on(host, "docker inspect nginx-proxy").exits(0).json()[0].clone()
}

fn docker_state() -> [String; 2] {
    ["w1", "w2"].map(|host| {
        sh(host, "docker images -a --format '{{.Repository}}:{{.Tag}} {{.ID}}'; docker ps -a --format '{{.ID}} {{.Names}} {{.State}}'; docker volume ls -q")
    })
}

/// The nodes take a new key only with its certificate, and are reached through a bastion whose key is in the file.
fn certificates_and_a_bastion_are_the_way_in(cluster: &Lab, confd: &str) {
    let make = r#"cd "$0"; for key in ca certified; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        ssh-keygen -q -s ca -I lab -n ops certified.pub; mv certified-cert.pub certificate"#;
    run(std::process::Command::new("sh").args(["-ec", make, &cluster.home("")])).exits(0);
    let read = |path: &str| std::fs::read_to_string(path).unwrap();
    let ca = read(&cluster.home("ca.pub"));
    for host in ["cp1", "w1", "w2"] {
        sh(host, &format!("printf '\\ncert-authority %s\\n' '{}' >> /home/ops/.ssh/authorized_keys", ca.trim()));
    }
    let file = cluster.home("cluster.yml");
    let text = read(&file);
    let key = cluster.dir.join("key").display().to_string();
    let bastion = serde_json::json!({"address": address("cp1"), "user": "ops", "ssh_key": read(&key)});
    let plan_with = |setting: &str| {
        let nodes = text.replace(&key, &cluster.home("certified")).replace("ssh_key: \"\"", setting);
        std::fs::write(&file, format!("{nodes}bastion_host: {bastion}\n")).unwrap();
        cluster.runbook(&["plan", "fix-rke-nginx-proxy", "-i", &file, "-e", confd])
    };
    let certificate = cluster.home("certificate");
    plan_with("ssh_cert: \"\"").exits(3).says(&["cannot log in as ops"]);
    plan_with(&format!("ssh_cert_path: {certificate}")).exits(0);
    plan_with(&format!("ssh_cert: {:?}", read(&certificate))).exits(0);
    std::fs::write(&file, &text).unwrap();
}

pub fn fix_the_proxy(cluster: &Lab) {
    stage("rke");
    let (file, confd) = (cluster.home("cluster.yml"), format!("confd={}", cluster.home("confd")));
    let finding = cluster.await_evidence(["-i", &file], &["rke_wrong_confd"], "Exec format error");
    cluster.obey(&finding, &["-e", &confd]).exits(0);
    assert_eq!(container("w2")["Config"]["Image"], MENDED);
    eventually("w2 registers", 90, || try_kubectl("cp1", "get node w2").code == Some(0));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_worker_behind_a_broken_proxy_registers() {
    let cluster = Lab::up("small");
    stage("rke");
    let (file, confd) = (cluster.home("cluster.yml"), format!("confd={}", cluster.home("confd")));
    let written = || std::fs::read_to_string(&file).unwrap();
    let finding = cluster.await_evidence(["-i", &file], &["rke_wrong_confd"], "Exec format error");
    let evidence = finding["evidence"].as_str().unwrap();
    let links =
        ["w2 has no Node", "Nothing listens", "is running", "32-bit ARM"].map(|link| evidence.find(link).expect(link));
    assert!(links.is_sorted(), "{evidence}");
    let (old, before, text) = (container("w2"), docker_state(), written());

    certificates_and_a_bastion_are_the_way_in(&cluster, &confd);

    // The last -e takes the place of the printed FILE.
    let with = |param: &str| cluster.obey(&finding, &["-e", param]);
    with(&format!("{confd}-arm")).exits(3).says(&["is built for 32-bit ARM"]);
    with(&format!("confd={file}")).exits(3).says(&["not a Linux binary"]);
    with("confd=/usr/bin/true").exits(1).says(&["does not write nginx's configuration"]);
    assert_eq!((docker_state(), written()), (before.clone(), text.clone()));

    with(&confd).exits(0).says(&["the API answers on 127.0.0.1:6443", "`rke up` cordons each", "rke up --config"]);
    let (repair, mut new) = (cluster.latest_run(), container("w2"));
    eventually("w2 registers", 90, || try_kubectl("cp1", "get node w2").code == Some(0));
    assert_eq!(std::mem::replace(&mut new["Config"]["Image"], old["Config"]["Image"].clone()), MENDED);
    new["Config"]["Labels"]
        .as_object_mut()
        .unwrap()
        .shift_remove("runbook.confd.sha256")
        .expect("the image's own label");
    assert_eq!((&new["Config"], &new["HostConfig"]), (&old["Config"], &old["HostConfig"]));
    assert_eq!(written(), text.replace("lab.test/rke-tools:v0.1.78", &format!("\"{MENDED}\"")));
    sh("w1", &format!("docker image inspect {MENDED}"));
    cluster.await_findings(["-i", &file], &[]);
    with(&confd).exits(0).says(&["nothing needed changing"]);

    sh("w2", &format!("docker save {MENDED} > /root/mended.tar"));
    cluster.runbook(&["rollback", &repair, "--yes"]).exits(0);
    assert_eq!((docker_state(), written()), (before, text.clone()));
    assert_eq!(container("w2")["HostConfig"], old["HostConfig"]);

    // With a ready image, with a Docker from before `dial-stdio`, and with another proxy's host off.
    let old_docker = r#"#!/bin/sh\n[ "$1" != system ] && exec /usr/bin/docker "$@"\n"#;
    sh("w2", &format!("printf '{old_docker}' | install /dev/stdin /usr/local/bin/docker"));
    sh("w2", "docker load < /root/mended.tar");
    power("stop", &["w1"]);
    let by_image = ["apply", "fix-rke-nginx-proxy", "-i", &file, "-e", &format!("image={MENDED}"), "--yes"];
    cluster.runbook(&by_image).exits(0).says(&["the image was not found on w1"]);
    assert_eq!((&container("w2")["Config"]["Image"], written()), (&MENDED.into(), text));
    assert_eq!(container("w2")["HostConfig"], old["HostConfig"]);
    kubectl("cp1", "wait --for=condition=Ready node/w2 --timeout=19s");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_failed_fix_of_the_proxy_changes_nothing_or_says_what_is_left() {
    let cluster = Lab::up("small");
    stage("rke");
    let file = cluster.home("cluster.yml");
    let confd = format!("confd={}", cluster.home("confd"));
    let arguments = arguments(&file, &[&confd]);
    let state = || {
        let text = std::fs::read_to_string(&file).unwrap();
        format!("{}\n{}\n{text}", docker_state().join("\n"), container("w2")["HostConfig"])
    };
    let before = state();
    let steps = fail_each_step(&cluster, "fix-rke-nginx-proxy", &arguments, state);
    assert_eq!(steps, ["find", "image", "container", "prove", "record"]);
    cluster.runbook(&[&["plan", "etcd-defrag"], &arguments[..2]].concat()).exits(3).says(&["RKE1 is installed on"]);

    cluster.runbook(&[&["apply", "fix-rke-nginx-proxy", "--yes"], &arguments[..]].concat()).exits(0);
    let repair = cluster.latest_run();
    let roll_back = || cluster.runbook(&["rollback", &repair, "--yes"]);
    sh("w1", "systemctl stop docker.socket docker");
    roll_back().exits(4).says(&["the undo of image on w1 failed"]);
    sh("w1", "systemctl start docker");
    roll_back().exits(0);
    assert_eq!(state(), before);
}
