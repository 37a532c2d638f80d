use serde_json::json;

use super::kind::{Kind, Kinds};
use super::plan::{LiveObjects, ObjectPlan, current_owners};
use super::rollback::{Rollback, others_objects};
use super::selection::Selection;
use super::*;

fn object(label: &str, mut value: Value) -> Object {
    let (kind, name) = label.split_once('/').unwrap();
    let is_namespaced = !["Namespace", "PersistentVolume"].contains(&kind);
    let is_custom = kind == "Database";
    let group = if is_custom { "example.org" } else { "" }.to_owned();
    let plural = format!("{}s", kind.to_lowercase());
    value["metadata"]["name"] = json!(name);
    if is_namespaced {
        value["metadata"]["namespace"] = json!("shop");
    }
    Object::new(
        &Kind { name: kind.into(), version: "v1".into(), group, plural, is_namespaced, is_custom, ..Kind::default() },
        value,
    )
}

fn owned_by(kind: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"kind": kind, "name": "x", "uid": "old", "controller": true}]}})
}

fn plan(selected: Vec<Object>, dependencies: Vec<Object>, live: Vec<Object>) -> ObjectPlan {
    let services = live.iter().filter(|it| it.is("Service")).map(|it| it.value.clone()).collect();
    let live = LiveObjects { objects: live.into_iter().map(|it| (it.path(), it)).collect(), services };
    ObjectPlan::new(&SavedObjects { selected, dependencies, ..SavedObjects::default() }, &live).unwrap()
}

fn labels<'a>(objects: impl IntoIterator<Item = &'a Object>) -> String {
    objects.into_iter().map(Object::label).collect::<Vec<_>>().join(" ")
}

#[test]
fn what_an_operator_owns_comes_before_it_and_nothing_runs_twice() {
    let complete = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    let running =
        json!({"spec": {"selector": {}, "template": {"metadata": {"labels": {"controller-uid": "old", "a": "b"}}}}});
    let saved = vec![
        object("ResourceQuota/q", json!({})),
        object("Database/main", json!({"metadata": {"uid": "old", "finalizers": ["f"]}, "status": {}})),
        object("StatefulSet/main", owned_by("Database")),
        object("Pod/main-0", owned_by("StatefulSet")),
        object("ReplicaSet/web-1", owned_by("Deployment")),
        object("Job/done", complete),
        object("Job/running", running),
        object("Secret/password", owned_by("Database")),
        object("Database/restore", json!({"status": {"completionTimestamp": "1"}})),
        object("ServiceAccount/a", json!({})),
        object("Namespace/shop", json!({})),
    ];
    let plan = plan(saved, Vec::new(), Vec::new());
    assert_eq!(
        labels(&plan.create),
        "namespace/shop serviceaccount/a secret/password statefulset/main job/running database.example.org/main resourcequota/q"
    );
    let omitted = "leave to their controllers:\n  pods: main-0\n  replicasets: web-1\n\
        leave out, because they had finished and would run again:\n  databases.example.org: restore\n  jobs: done";
    assert!(plan.describe(false).join("\n").ends_with(omitted), "{:?}", plan.describe(false));
    let text: String = plan.create.iter().map(|it| it.value.to_string()).collect();
    assert!(["old", "finalizers", "status", "selector"].iter().all(|word| !text.contains(word)), "{text}");
}

#[test]
fn only_what_an_author_has_changed_is_a_difference_and_a_claim_is_never_overwritten() {
    let service =
        |ip: &str, version: &str| json!({"metadata": {"resourceVersion": version}, "spec": {"clusterIP": ip}});
    let all = |n: &str| {
        let data = json!({"data": {"k": n}});
        vec![
            object("Service/s", service(n, n)),
            object("Secret/s", data.clone()),
            object("PersistentVolumeClaim/c", data),
        ]
    };
    let plan = plan(all("1"), Vec::new(), all("2"));
    assert_eq!((plan.equal, plan.create.len()), (1, 0));
    let overwritten = |overwrite| labels(plan.split_differences(overwrite).0.into_iter().map(|it| &it.live));
    assert_eq!([overwritten(false), overwritten(true)], ["", "secret/s"]);
}

#[test]
fn a_claim_gets_its_volume_only_if_that_is_there_and_nobody_elses() {
    let volume = |name: &str, policy: &str, claim: &str| {
        let reference = json!({"namespace": "shop", "name": claim, "uid": "old"});
        let spec =
            json!({"persistentVolumeReclaimPolicy": policy, "claimRef": reference, "csi": {"volumeHandle": "disk-1"}});
        object(&format!("PersistentVolume/{name}"), json!({"spec": spec}))
    };
    let cases = [
        ("Retain", Some(volume("v", "Retain", "c")), "bind the claim c to its volume v again", 1),
        ("Retain", None, "create the retained volume v again", 2),
        ("Delete", None, "the claim c needs a new, EMPTY volume, because v was deleted", 1),
        ("Retain", Some(volume("v", "Retain", "other")), "EMPTY volume, because another claim has v", 1),
        ("Retain", Some(volume("renamed", "Retain", "other")), "EMPTY volume, because another claim has v", 1),
    ];
    for (policy, live, words, count) in cases {
        let claim = object("PersistentVolumeClaim/c", json!({"spec": {"volumeName": "v"}}));
        let plan = plan(vec![claim], vec![volume("v", policy, "c")], Vec::from_iter(live));
        let lines = plan.describe(false).join("\n");
        assert!(lines.contains(words) && plan.create.len() == count, "{lines}");
        assert_eq!(plan.create[count - 1].text("/spec/volumeName").is_empty(), words.contains("EMPTY"));
        assert!(plan.create.iter().all(|it| it.text("/spec/claimRef/uid").is_empty()));
    }
}

#[test]
fn a_service_gives_up_only_what_another_has_taken() {
    let service = |ip: &str, ports: [u64; 2]| json!({"spec": {"clusterIP": ip, "ports": ports.map(|it| json!({"nodePort": it}))}});
    let plan = plan(
        vec![object("Service/a", service("1", [30001, 30002]))],
        Vec::new(),
        vec![object("Service/b", service("2", [30002, 30003]))],
    );
    assert_eq!(plan.create[0].value["spec"], json!({"clusterIP": "1", "ports": [{"nodePort": 30001}, {}]}));
}

#[test]
fn an_owner_gets_its_new_uid_or_is_dropped() {
    let saved = object("Secret/s", owned_by("Database"));
    assert_eq!(current_owners(&saved, |_| Some("new".into()))[0]["uid"], "new");
    assert!(current_owners(&saved, |_| None).is_empty());
}

#[test]
fn a_rollback_spares_what_others_have_made() {
    let made = |label: &str, time: &str, owner: &str| {
        let finalizers = Vec::from_iter(label.starts_with("Database").then_some("f"));
        let metadata = json!({"uid": label, "creationTimestamp": time, "ownerReferences": [{"uid": owner}], "finalizers": finalizers});
        object(label, json!({"metadata": metadata, "spec": {"volumeName": label}}))
    };
    let all = [
        made("Deployment/adopts", "2", ""),
        made("StatefulSet/s", "2", ""),
        made("ConfigMap/owns-a-database", "2", ""),
        made("Database/d", "2", "ConfigMap/owns-a-database"),
        made("StatefulSet/of-d", "2", "Database/d"),
        made("PersistentVolumeClaim/of-d", "2", "StatefulSet/of-d"),
        made("ReplicaSet/older", "1", "Deployment/adopts"),
        made("PersistentVolumeClaim/new", "3", "StatefulSet/s"),
        made("PersistentVolumeClaim/unrelated", "1", "Pod/other"),
    ];
    let rollback = Rollback::new(&Vec::from_iter(&all[..6]), &all);
    let deletions = Vec::from_iter(rollback.deletions.iter().map(|it| (it.object.uid(), it.orphans)));
    assert_eq!(deletions, [("Deployment/adopts", true), ("StatefulSet/s", false), ("ConfigMap/owns-a-database", true)]);
    assert_eq!(
        (labels(rollback.held), rollback.volumes),
        ("database.example.org/d".to_owned(), vec!["PersistentVolumeClaim/new"])
    );
    let present = [
        object("ServiceAccount/default", json!({})),
        object("ConfigMap/kube-root-ca.crt", json!({})),
        object("Pod/p", owned_by("ReplicaSet")),
        object("PersistentVolumeClaim/c", owned_by("StatefulSet")),
        object("ConfigMap/theirs", json!({})),
    ];
    assert_eq!(labels(others_objects(&present)), "persistentvolumeclaim/c configmap/theirs");
}

#[test]
fn objects_are_named_as_kubectl_takes_them() {
    let parse = |namespace, objects| Selection::parse(namespace, objects).map_err(|fault| fault.message);
    let selection = parse(None, Some(" Deploy/web, secret/db,")).unwrap();
    assert_eq!((&*selection.namespace, selection.objects.len()), ("default", 2));
    let refused = [
        (None, None),
        (Some(""), None),
        (Some("a,b"), None),
        (Some("a"), Some("")),
        (None, Some("web")),
        (None, Some("a/b/c")),
        (None, Some("pod/..")),
    ];
    assert!(refused.into_iter().all(|(namespace, objects)| parse(namespace, objects).is_err()));

    let definition = |group: &str| {
        let names = json!({"kind": "Service", "plural": "services", "shortNames": ["ksvc"]});
        json!({"spec": {"group": group, "names": names, "versions": [{"name": "v2", "served": true, "storage": true}, {"name": "v1", "served": true}]}})
    };
    let mut kinds = Kinds::new(&[definition("a.org"), definition("b.org")], &[]);
    assert_eq!(kinds.find("ksvc").unwrap_err().hint.unwrap(), "use one of: services.a.org, services.b.org");
    kinds.stored.push(object("Service/s", json!({})).kind);
    assert_eq!(["SERVICE", "services.b.org"].map(|word| kinds.find(word).unwrap().api_version()), ["v1", "b.org/v2"]);
}

#[test]
fn of_a_listed_pod_that_has_a_controller_only_the_name_is_kept() {
    let pods = [object("Pod/web-1", owned_by("ReplicaSet")), object("Pod/bare", json!({}))];
    let kind = &pods[0].kind;
    let mut saved = SavedObjects::default();
    saved.add_listed(kind, pods.iter().map(|pod| Listed::new(kind, pod.value.clone())).collect());
    assert_eq!(labels(&saved.selected), "pod/bare");
    let plan = ObjectPlan::new(&saved, &LiveObjects::default()).unwrap();
    assert_eq!(plan.describe(false), ["create:", "  pods: bare", "leave to their controllers:", "  pods: web-1"]);
}
