use std::sync::Arc;

use super::{RecoveryPlan, RestoreOptions, decide};
use crate::decide::etcd::host_state::EtcdProcessState::{Mute, Stopped};
use crate::decide::etcd::host_state::HostState;
use crate::decide::etcd::membership::tests::member;
use crate::decide::etcd::sample::*;
use crate::decide::etcd::survey::Survey;
use crate::formats::certificate::key_pins;
use crate::formats::snapshot::Snapshot;
use crate::model::etcd::{Id, Member};

const THREE: &[u64] = &[1, 2, 3];
const FIVE: &[u64] = &[1, 2, 3, 4, 5];

fn backup() -> Snapshot {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/backup/snapshot.db");
    let file = crate::cluster::store::stored_file::StoredFile::new(path, std::fs::File::open(path).unwrap(), None);
    futures::executor::block_on(Snapshot::read(&file)).unwrap()
}

/// The plan in a few words, or the refusals.
fn outcome(survey: &Survey, options: RestoreOptions<'_>, fenced: &str, damaged: &str) -> String {
    let assessment = survey.assess(&names(damaged)).unwrap();
    match decide(survey, &assessment, RestoreOptions { fenced: &names(fenced), damaged: &names(damaged), ..options }) {
        Ok(RecoveryPlan::Start(hosts)) => format!("start {hosts:?}"),
        Ok(RecoveryPlan::Restore(it)) => {
            format!("restore on {}, regrow {:?}, without {:?}", it.seed, it.others, it.left_out)
        }
        Err(fault) => format!("refused: {fault}"),
    }
}

fn plain(survey: &Survey, fenced: &str) -> String {
    outcome(survey, RestoreOptions::default(), fenced, "")
}

#[track_caller]
fn assert_refused(told: String, words: &str) {
    assert!(told.starts_with("refused") && told.contains(words), "{told}");
}

#[test]
fn a_version_1_backup_opens_whole() {
    let backup = backup();
    assert_eq!((backup.status.revision, backup.keys, backup.status.members[0].name.as_str()), (10, 7, "cp2"));
    assert_eq!(backup.kube_system_uid.as_deref(), Some("7e3e2ff8-30b8-47e5-8299-d1c93ff234d6"));
    assert_eq!(backup.ca_pins, key_pins(CA));
    assert!(backup.status.holds_kubernetes && backup.taken.unwrap().to_string().starts_with("2026-12-25T09:5"));
}

#[test]
fn the_freshest_survivor_is_the_source_wherever_it_stands() {
    for (fourth, fifth, expected) in [(10, 20, r#"cp5, regrow ["cp4"]"#), (20, 10, r#"cp4, regrow ["cp5"]"#)] {
        let seen = survey([off(), off(), off(), host_state(4, FIVE, ALONE, fourth), host_state(5, FIVE, Mute, fifth)]);
        assert_eq!(plain(&seen, "cp1,cp2,cp3"), format!(r#"restore on {expected}, without ["cp1", "cp2", "cp3"]"#));
    }
}

#[test]
fn a_survivor_whose_ca_was_overwritten_is_named() {
    let mut survivor = host_state(2, THREE, ALONE, 1).unwrap();
    Arc::make_mut(&mut survivor.facts).ca = FOREIGN_CA.to_owned();
    assert_refused(plain(&survey([off(), Ok(survivor), off()]), "cp1,cp3"), "ca.crt on cp2 is not the CA");
}

#[test]
fn each_absent_member_must_be_declared_off_and_a_sign_of_life_outweighs_that() {
    let mut seen = survey([off(), host_state(2, THREE, ALONE, 1), off()]);
    assert_eq!(
        plain(&seen, "cp1"),
        "refused: the member cp3 is unreachable, and could form a second cluster if it came back"
    );
    assert_refused(plain(&seen, "cp1,cp2,cp3"), "cp2 is listed in `fenced` but accepts SSH connections");
    seen.hosts.get_mut("cp3").unwrap().reached_by = Ok(vec![("cp2".into(), "10.0.0.3:22".into())]);
    assert_refused(plain(&seen, "cp1,cp3"), "cp2 still reaches 10.0.0.3:22");
    assert_refused(plain(&survey([off(), host_state(2, &[1, 2, 8], ALONE, 1)]), "cp1"), "no inventory host has");
}

#[test]
fn a_cluster_that_works_or_could_is_restored_only_to_a_snapshot_and_on_the_operators_word() {
    let backup = backup();
    let [snapshot, discarding] = [false, true].map(|discard_live_data| RestoreOptions {
        snapshot: Some(&backup),
        discard_live_data,
        ..RestoreOptions::default()
    });
    for (etcd_process, words) in [(WITH_QUORUM, "has quorum"), (Mute, "no leader yet"), (Stopped, "only stopped")] {
        let seen =
            survey([host_state(1, THREE, etcd_process.clone(), 50), host_state(2, THREE, etcd_process, 50), off()]);
        assert_refused(outcome(&seen, snapshot, "cp3", ""), words);
        assert_refused(outcome(&seen, RestoreOptions { snapshot: None, ..discarding }, "cp3", ""), "needs a snapshot");
        assert_refused(outcome(&seen, discarding, "", ""), "cp3 is unreachable");
        assert_eq!(outcome(&seen, discarding, "cp3", ""), r#"restore on cp1, regrow ["cp2"], without ["cp3"]"#);
    }
    let working = survey([1, 2, 3].map(|n| host_state(n, THREE, WITH_QUORUM, 1)));
    assert_refused(outcome(&working, snapshot, "", "cp1,cp2,cp3"), "has quorum");
}

#[test]
fn stopped_members_are_started_unless_they_are_damaged_or_superseded() {
    let seen = survey([host_state(1, THREE, Stopped, 9), host_state(2, THREE, ALONE, 5), off()]);
    assert_eq!(plain(&seen, ""), r#"start ["cp1", "cp2"]"#);
    assert_eq!(
        outcome(&seen, RestoreOptions::default(), "cp3", "cp1"),
        r#"restore on cp2, regrow ["cp1"], without ["cp3"]"#
    );
    for old in [Stopped, WITH_QUORUM] {
        let seen =
            survey([host_state(1, THREE, old.clone(), 900), restored(2, Stopped), host_state(3, THREE, old, 900)]);
        assert_eq!(plain(&seen, ""), r#"start ["cp2"]"#);
    }
}

#[test]
fn an_empty_store_is_neither_quorum_nor_a_source() {
    let seen = survey([wiped_first_node(), host_state(2, THREE, ALONE, 7), off()]);
    assert_eq!(plain(&seen, "cp3"), r#"restore on cp2, regrow ["cp1"], without ["cp3"]"#);

    let seen = survey([
        wiped_first_node(),
        host_state(2, THREE, Stopped, 0).map(|state| HostState { store: None, ..state }),
        off(),
    ]);
    let backup = backup();
    let options = RestoreOptions { snapshot: Some(&backup), ..RestoreOptions::default() };
    assert_refused(plain(&seen, "cp3"), "no reachable host has the cluster's data");
    assert_refused(outcome(&seen, options, "", ""), "cp3 is unreachable");
    assert_eq!(outcome(&seen, options, "cp3", ""), r#"restore on cp1, regrow ["cp2"], without ["cp3"]"#);
    let foreign = Snapshot { ca_pins: vec!["sha256:0".into()], ..backup.clone() };
    assert_refused(
        outcome(&seen, RestoreOptions { snapshot: Some(&foreign), ..options }, "cp3", ""),
        "is from another cluster",
    );
}

#[test]
fn an_abandoned_restore_is_made_again_whole_and_only_by_name() {
    let redo = RestoreOptions { redo: Some("r"), ..RestoreOptions::default() };
    for etcd_process in [Stopped, WITH_QUORUM] {
        let seen = survey([off(), abandoned(2, etcd_process), host_state(3, THREE, Stopped, 900)]);
        assert_refused(plain(&seen, "cp1"), "restore r is unfinished");
        assert_refused(outcome(&seen, redo, "", ""), "cp1 is unreachable");
        assert_eq!(outcome(&seen, redo, "cp1", ""), r#"restore on cp2, regrow ["cp3"], without ["cp1"]"#);
    }
    assert_refused(outcome(&survey([restored(1, WITH_QUORUM)]), redo, "", ""), "no host has a record");
}

#[test]
fn an_old_cluster_that_works_again_is_not_restored_over_unasked() {
    let seen =
        survey([host_state(1, THREE, WITH_QUORUM, 900), abandoned(2, Stopped), host_state(3, THREE, WITH_QUORUM, 900)]);
    let redo = RestoreOptions { redo: Some("r"), ..RestoreOptions::default() };
    assert_refused(outcome(&seen, redo, "", "cp1"), "cp3 was superseded by a restore, but has quorum");
    assert_eq!(outcome(&seen, redo, "", "cp1,cp3"), r#"restore on cp2, regrow ["cp1", "cp3"], without []"#);
}

#[test]
fn members_that_a_restore_by_etcd_3_4_left_in_the_file_do_not_count() {
    let haunted = with_status(restored(2, Stopped), |status| {
        let old = |n, id| Member { id: Id(id), ..member(n) };
        status.members = vec![old(1, 0x8361_2cef_de31_cdbd), old(2, 77), old(3, 0x6653_e3a3_6ebe_1cff)];
    });
    assert_eq!(plain(&survey([off(), haunted, off()]), ""), r#"start ["cp2"]"#);
}

#[test]
fn two_histories_are_never_chosen_between_silently() {
    let seen = survey([host_state(1, &[1], Stopped, 5), host_state(2, THREE, ALONE, 9), off()]);
    assert_refused(plain(&seen, "cp3"), "cp1 disagrees");
}

#[test]
fn members_that_were_restored_by_hand_are_made_one_cluster_once_a_side_is_chosen() {
    for etcd_process in [WITH_QUORUM, Stopped] {
        let by_hand = |n| restored_by_hand(n, etcd_process.clone(), n);
        let seen = survey([by_hand(1), by_hand(2), by_hand(3)]);
        assert_refused(plain(&seen, ""), "unclear which data is correct");
        assert_refused(outcome(&seen, RestoreOptions::default(), "", "cp3"), "unclear which data is correct");
        let chosen = outcome(&seen, RestoreOptions::default(), "", "cp2,cp3");
        assert_eq!(chosen, r#"restore on cp1, regrow ["cp2", "cp3"], without []"#);
        assert_refused(plain(&survey([by_hand(1), off()]), ""), "cp2 is unreachable");
    }
}

#[test]
fn a_host_that_could_not_finish_is_refused_at_the_start() {
    let unfit = host_state(2, THREE, ALONE, 1).map(|state| HostState {
        free_bytes: Some(1 << 20),
        twins: vec!["etcd.bak".into()],
        ..state
    });
    let told = plain(&survey([off(), unfit, off()]), "cp1,cp3");
    assert!(told.contains("has 1 MiB of disk free") && told.contains("etcd.bak"), "{told}");
}

#[test]
fn the_revision_ends_above_every_earlier_one_where_etcd_can_raise_it() {
    let backup = backup();
    let bump = |survey: &Survey| {
        let options = RestoreOptions { snapshot: Some(&backup), discard_live_data: true, ..RestoreOptions::default() };
        match decide(survey, &survey.assess(&[]).unwrap(), options).unwrap() {
            RecoveryPlan::Restore(restore) => restore.bump,
            other => panic!("{other:?}"),
        }
    };
    let wiped_after_a_restore = restored(1, Stopped).map(|state| HostState { store: None, ..state });
    assert_eq!(bump(&survey([wiped_after_a_restore])), 4_000_000_000 - 10);
    for (version, expected) in
        [("3.4.13-0", 0), ("v3.5.9", 0), ("3.4.27", 1), ("3.5.10-0", 1), ("3.6.0", 1), ("latest", 1)]
    {
        let seen =
            host_state(1, &[1], Stopped, 50).map(|state| HostState { facts: Arc::new(facts(1, version)), ..state });
        assert_eq!(bump(&survey([seen])), expected * (2_000_000_000 - 10), "{version}");
    }
}
