use std::sync::Arc;

use crate::cluster::collect::health::Health;
use crate::decide::etcd::sample::{FOREIGN_CA, WITH_QUORUM, host_state, node, survey};
use crate::decide::health::heartbeats::{Heartbeats, Leader};
use crate::decide::health::host::{Cri, Disk, HostHealth};
use crate::decide::health::sample::{PKI, edit_manifest, kubelet};
use crate::diagnose::Condition::{self, *};
use crate::diagnose::tests::health_of;
use crate::diagnose::{Finding, findings};
use crate::formats::flags::Flags;
use crate::formats::log::Log;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::{API_SERVER, SCHEDULER};
use crate::layout::paths::manifest_path;

fn healthy() -> Health {
    let mut health = health_of(survey([1, 2, 3].map(|n| host_state(n, &[1, 2, 3], WITH_QUORUM, 5))));
    health.heartbeats =
        Some(Ok(Heartbeats { nodes: [1, 2, 3].map(|n| node(n, true)).into(), ..Heartbeats::default() }));
    health
}

fn third(health: &mut Health) -> &mut HostHealth {
    health.hosts.get_mut("cp3").unwrap().as_mut().unwrap()
}

fn facts(health: &mut Health) -> &mut HostFacts {
    Arc::make_mut(&mut third(health).facts)
}

fn heartbeats(health: &mut Health) -> &mut Heartbeats {
    health.heartbeats.as_mut().unwrap().as_mut().unwrap()
}

fn disk(free_bytes: i64, free_inodes: i64) -> Vec<Disk> {
    vec![Disk { mount_point: "/".into(), bytes: 50 << 30, free_bytes, inodes: 100_000, free_inodes, ..Disk::default() }]
}

fn crash(health: &mut Health, pod: &str, log: &str) {
    third(health).running.remove(pod);
    third(health).logs.insert(pod.to_owned(), Log::parse(log));
}

fn lose_the_lease(health: &mut Health, seconds_ago: f64) {
    crash(health, SCHEDULER, "E0101 00:00:00.1 1 a.go:1] leaderelection lost");
    third(health).ages.insert(SCHEDULER.to_owned(), seconds_ago);
}

#[test]
fn each_fault_is_found_on_its_host_with_its_cause_first() {
    type Case = (fn(&mut Health), &'static [Condition], &'static str);
    let cases: [Case; 19] = [
        (|_| (), &[], ""),
        (|it| third(it).disks = disk(2 << 30, 9000), &[], ""),
        (|it| third(it).disks = disk(1 << 20, 9000), &[DiskFull], "1.0 MiB free"),
        (|it| third(it).disks = disk(2 << 30, 3), &[DiskFull], "3 of 100000 inodes"),
        (|it| third(it).cri = Cri::Disabled, &[RuntimeDown], "without its CRI plugin"),
        (
            |it| {
                third(it).kubelet = Some(kubelet(&[("without", "up"), ("runtime-down", ""), ("log", "Error: no CRI")]));
                heartbeats(it).overdue.insert("cp3".into());
            },
            &[RuntimeDown, KubeletFailing, NodeNotReady],
            "does not answer",
        ),
        (
            |it| third(it).kubelet = Some(kubelet(&[("without", "up"), ("log", "Error: x")])),
            &[KubeletFailing],
            "Error: x",
        ),
        (|it| third(it).kubelet = Some(kubelet(&[("certificate-path", "/c.pem")])), &[KubeletCertificate], "/c.pem is"),
        (
            |it| third(it).kubelet = Some(kubelet(&[("certificate", FOREIGN_CA)])),
            &[KubeletCertificate],
            "not issued by",
        ),
        (|it| third(it).kubelet = Some(kubelet(&[("without", "server")])), &[KubeletCertificate], "kubelet.conf is"),
        (|it| drop(third(it).files.remove(&format!("{PKI}/sa.pub"))), &[FileMissing], "sa.pub is missing"),
        (
            |it| {
                edit_manifest(third(it), API_SERVER, "  containers:", "containers: a: b");
                crash(it, API_SERVER, "");
            },
            &[InvalidManifest, ApiDown],
            "kube-apiserver.yaml:4:",
        ),
        (|it| lose_the_lease(it, 8.0), &[], ""),
        (|it| lose_the_lease(it, 200.0), &[ComponentDown], "leaderelection lost"),
        (|it| crash(it, SCHEDULER, "Error: unknown flag: --x"), &[ComponentDown], "unknown flag: --x"),
        (
            |it| {
                crash(it, SCHEDULER, "");
                third(it).manifests.remove(&manifest_path(SCHEDULER));
                let stale = Leader { component: SCHEDULER, holder: "cp3".into(), stale_since: Some("then".into()) };
                heartbeats(it).leaders.push(stale);
            },
            &[ComponentDown, LeaseStale],
            "kube-scheduler is missing",
        ),
        (
            |it| {
                facts(it).addresses = vec!["10.0.0.9".into()];
                facts(it).kubelet_flags = Flags::of_text("--node-ip=10.0.0.3");
            },
            &[AddressChanged],
            "10.0.0.3 is no longer on the host",
        ),
        (|it| drop(heartbeats(it).nodes.pop()), &[NodeNotReady], "no Node for it"),
        (
            |it| {
                let state = it.survey.hosts.get_mut("cp3").unwrap().state.as_mut().unwrap();
                Arc::make_mut(&mut state.facts).clock_offset = -400.0;
            },
            &[ClockSkew],
            "400 s behind",
        ),
    ];
    for (at, (change, expected, words)) in cases.into_iter().enumerate() {
        let mut health = healthy();
        change(&mut health);
        let found: Vec<Finding> = findings(&health);
        assert_eq!(found.iter().map(|it| it.condition).collect::<Vec<_>>(), expected, "case {at}: {found:#?}");
        let is_right = |first: &Finding| first.evidence.contains(words) && first.hosts == ["cp3"];
        assert!(found.first().is_none_or(is_right), "case {at}: {found:#?}");
    }
}
