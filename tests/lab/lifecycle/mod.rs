//! Every shipped runbook on a real cluster. `make lifecycle` runs these, and `make soak` the slow ones.

mod routine;
mod snapshot;
mod stages;

use std::collections::BTreeSet;

use stages::{Stage, lifecycle, run_all};

use crate::harness::Lab;
use crate::{certificates, changes, disaster, external, lost_host, nodes, pending, rbd, repair, restore};

const STACKED: [&str; 3] = ["cp1", "cp2", "cp3"];
const EXTERNAL: [&str; 3] = ["e1", "e2", "e3"];

lifecycle!(stacked, Lab::up("default"), {
    etcd_backup: |cluster| {
        routine::back_up(cluster, "cp2");
        snapshot::is_uploaded_only_if_the_host_cannot_save_it(cluster, &STACKED);
    },
    etcd_defrag: |cluster| routine::defragment(cluster, &STACKED),
    renew_certificates: certificates::renew_in_turn,
    repair_node: repair::repair_a_kubelet_without_a_certificate,
    repair_member: repair::repair_the_endpoints_member,
    restore_etcd_quorum: restore::restore_a_lone_survivor => "two hosts that are off",
    quarantine_member: restore::quarantine_the_old_majority => "two blank hosts",
    add_control_plane: restore::add_them_again,
    replace_master: lost_host::lose_the_new_host_once_it_has_joined,
    repoint_endpoint: |cluster| routine::repoint(cluster, "cp5"),
});

lifecycle!(external_etcd, Lab::up("external"), {
    etcd_backup: |cluster| {
        external::back_up(cluster);
        snapshot::is_uploaded_only_if_the_host_cannot_save_it(cluster, &EXTERNAL);
    },
    etcd_defrag: |cluster| routine::defragment(cluster, &EXTERNAL),
    repair_member: repair::repair_an_etcd_host,
    replace_master__etcd_host: external::replace_the_etcd_host_with_the_ca_key,
    replace_master__control_plane: external::replace_a_dead_control_plane,
    restore_etcd_quorum: external::restore_from_a_survivor => "a host that is off",
});

lifecycle!(kubespray, Lab::up("kubespray"), {
    replace_master: crate::kubespray::replay_the_incident,
    etcd_backup: |cluster| {
        crate::kubespray::back_up(cluster);
        snapshot::is_uploaded_only_if_the_host_cannot_save_it(cluster, &STACKED);
    },
    etcd_defrag: |cluster| routine::defragment(cluster, &STACKED),
    repair_member: repair::repair_a_service,
    restore_etcd_quorum: crate::kubespray::restore => "a host that is off",
});

// Those named `small_` have one control plane, and run in a second lab beside the others.
lifecycle!(small_workers, Lab::up("small"), {
    add_worker: nodes::add_a_worker,
    rolling_reboot: nodes::reboot_it,
    remove_node: nodes::remove_it,
    unblock_pending_pod: pending::the_incident,
    fix_rke_nginx_proxy: crate::rke::fix_the_proxy => "hosts without sudo, as RKE has them",
});

lifecycle!(small_backups, Lab::up("small"), {
    etcd_backup: disaster::back_up_encrypted,
    verify_backup: disaster::verify::verify_the_latest,
    restore_objects: disaster::objects::restore_the_shop,
    rebuild_control_plane: disaster::rebuild::rebuild_in_place,
});

lifecycle!(small_changes, changes::boot("small"), {
    reconfigure: changes::reconfigure::change_flags_and_names,
    rotate_encryption_key: changes::encryption::turn_on,
    etcd_backup: |cluster| routine::back_up(cluster, "cp1"),
    rotate_ca: changes::ca::rotate,
    restore_etcd_quorum: changes::encryption::restore_the_oldest_backup,
    change_address__worker: changes::address::move_a_worker,
    change_address__control_plane: changes::address::follow_the_only_control_plane,
});

lifecycle!(small_rke2, Lab::up("small"), {
    fix_rke2_agent: crate::rke2::start_a_stopped_agent,
});

lifecycle!(small_upgrade, Lab::up("upgrade-small"), {
    upgrade_cluster: crate::upgrade::upgrade_with_etcd,
    verify_backup: disaster::verify::verify_the_older_version,
    restore_etcd_quorum: crate::upgrade::restore_the_backup_of_the_older_etcd,
});

lifecycle!(small_ceph, Lab::up("ceph-small"), {
    controller_manager_on_host: rbd::bind_a_claim,
});

// With three control-plane nodes, these stages also require that clients see no outage.
lifecycle!(slow_settings, changes::boot("haproxy"), {
    reconfigure: |cluster| {
        changes::reconfigure::roll_back_a_misspelt_flag(cluster);
        changes::reconfigure::change_flags_and_names(cluster);
    },
    repoint_endpoint: changes::reconfigure::move_from_a_node_to_a_balancer,
    change_address: changes::address::move_a_living_control_plane,
});

lifecycle!(slow_keys, changes::boot("haproxy"), {
    rotate_encryption_key__turning_on: changes::encryption::turn_on,
    rotate_encryption_key: changes::encryption::rotate_after_a_backup,
    rotate_ca: changes::ca::rotate,
    restore_etcd_quorum: changes::encryption::restore_the_oldest_backup,
    add_worker: changes::ca::add_a_worker,
    replace_master: changes::ca::replace_a_control_plane,
});

macro_rules! on_etcd {
    ($module:ident, $version:literal) => {
        lifecycle!($module, Lab::up_with_etcd("default", $version), {
            etcd_backup: |cluster| routine::back_up(cluster, "cp2"),
            etcd_defrag: |cluster| routine::defragment(cluster, &STACKED),
            replace_master: routine::replace_the_dead_first_node,
            restore_etcd_quorum__from_a_survivor: routine::restore_from_a_survivor,
            restore_etcd_quorum__from_the_backup: routine::restore_from_the_backup => "the Node of the replaced host",
        });
    };
}

// kubeadm's manifest of today does not start etcd 3.4, so `old` has that version.
on_etcd!(slow_etcd_3_5, "3.5.21");
on_etcd!(slow_etcd_3_7, "3.7.5");

#[test]
fn every_shipped_runbook_is_carried_out() {
    let lifecycles = [
        stacked::STAGES,
        external_etcd::STAGES,
        kubespray::STAGES,
        small_workers::STAGES,
        small_backups::STAGES,
        small_changes::STAGES,
        small_rke2::STAGES,
        small_upgrade::STAGES,
        small_ceph::STAGES,
    ];
    let covered: BTreeSet<String> = lifecycles.into_iter().flatten().map(Stage::runbook).collect();
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/runbooks")).unwrap();
    let names = files.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let shipped: BTreeSet<String> = names.filter_map(|name| Some(name.strip_suffix(".yaml")?.to_owned())).collect();
    assert_eq!(covered, shipped);
}
