//! The objects that are better not restored.

use super::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    /// A controller makes it again.
    LeftToController,
    /// A Job, a Pod or a one-time custom resource that would run once more.
    Finished,
    /// It was on its way out when the backup was taken.
    BeingDeleted,
}

impl Omission {
    pub fn words(self) -> &'static str {
        match self {
            Self::LeftToController => "leave to their controllers",
            Self::Finished => "leave out, because they had finished and would run again",
            Self::BeingDeleted => "leave out, because they were being deleted",
        }
    }
}

fn has_finished(object: &Object) -> bool {
    let conditions = object.value["status"]["conditions"].as_array().into_iter().flatten();
    let mut true_ones = conditions.filter(|condition| condition["status"] == "True");
    match object.kind.built_in() {
        "Job" => true_ones.any(|condition| condition["type"] == "Complete" || condition["type"] == "Failed"),
        "Pod" => matches!(object.text("/status/phase"), "Succeeded" | "Failed"),
        "" => has_done_its_work(object),
        _ => false,
    }
}

/// Such as a pipeline's run, a snapshot, or a database's restore, which would overwrite the volume once more.
fn has_done_its_work(custom: &Object) -> bool {
    let status = &custom.value["status"];
    let has_end =
        ["completionTime", "completionTimestamp", "finishedAt", "stoppedAt"].iter().any(|key| status[key].is_string());
    let is_final =
        |key| status[key].as_str().is_some_and(|it| ["completed", "succeeded"].contains(&it.to_lowercase().as_str()));
    let is_one_time = ["Restore", "Backup", "Snapshot"].iter().any(|end| custom.kind.name.ends_with(end));
    has_end || is_final("phase") || is_final("state") || is_one_time && !custom.kind.name.starts_with("Scheduled")
}

/// What an operator owns is restored, because it may hold something that cannot be made again, such as a password.
pub fn is_derived(object: &Object, all: &[Object]) -> bool {
    let controller = object.owners().iter().find(|owner| owner["controller"] == true);
    let is_controlled_by = |kind: &str| controller.is_some_and(|owner| owner["kind"] == kind);
    let has_selector = |service: &Object| {
        service.is("Service") && service.name() == object.name() && service.value["spec"]["selector"].is_object()
    };
    let lists_it = |account: &Object| {
        account.is("ServiceAccount")
            && account.value["secrets"].as_array().into_iter().flatten().any(|it| it["name"] == object.name())
    };
    match object.kind.built_in() {
        "Lease" | "ControllerRevision" => true,
        "Pod" | "EndpointSlice" => controller.is_some(),
        "ReplicaSet" => is_controlled_by("Deployment"),
        "Job" => is_controlled_by("CronJob"),
        "PersistentVolumeClaim" => is_controlled_by("Pod"),
        "Endpoints" => all.iter().any(has_selector),
        "ConfigMap" => object.name() == "kube-root-ca.crt",
        // Before 1.24, each ServiceAccount got one.
        "Secret" => object.text("/type") == super::cleaning::TOKEN_TYPE && all.iter().any(lists_it),
        // These describe a pod that is gone.
        _ => {
            object.kind.is_custom
                && object.owners().iter().any(|owner| owner["apiVersion"] == "v1" && owner["kind"] == "Pod")
        }
    }
}

/// `all` are the objects of its namespace.
pub fn omission(object: &Object, all: &[Object]) -> Option<Omission> {
    if is_derived(object, all) {
        Some(Omission::LeftToController)
    } else if object.is_being_deleted() {
        Some(Omission::BeingDeleted)
    } else {
        has_finished(object).then_some(Omission::Finished)
    }
}
