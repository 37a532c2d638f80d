//! Whether the API accepts writes, and which admission webhook is in the way.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::formats::log::one_line;
use crate::model::fault::Fault;
use crate::model::shell::quote;
use crate::model::text;

/// A webhook whose failure refuses a request.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// As kubectl takes it, such as `validatingwebhookconfiguration`.
    pub kind: &'static str,
    pub configuration: String,
    pub name: String,
    pub backend: Backend,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backend {
    /// It has ready pods, or is outside the cluster.
    Present,
    NoService(String),
    NoReadyPod(String),
}

/// What a dry-run write is tried for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Object {
    ConfigMap,
    Secret,
    Pod,
    Lease,
    Node,
    #[serde(skip)]
    UserPod,
}

impl Object {
    /// Those that kubeadm and kubelet write when a node joins or leaves.
    pub const OF_A_JOIN: [Self; 5] = [Self::ConfigMap, Self::Secret, Self::Pod, Self::Lease, Self::Node];

    fn words(self) -> &'static str {
        match self {
            Self::ConfigMap => "a ConfigMap in kube-system",
            Self::Secret => "a Secret in kube-system",
            Self::Pod => "a Pod in kube-system",
            Self::Lease => "a node's Lease",
            Self::Node => "a Node",
            Self::UserPod => "a Pod in default",
        }
    }
}

#[derive(Clone, Debug)]
pub struct FailedWrite {
    pub object: Object,
    pub message: String,
}

#[derive(Clone, Debug, Default)]
pub struct Admission {
    pub webhooks: Vec<Webhook>,
    pub failed_writes: Vec<FailedWrite>,
}

impl Webhook {
    /// The API server quotes the name of a webhook that it could not call.
    fn has_failed(&self, write: &FailedWrite) -> bool {
        write.message.contains(&format!("webhook \"{}\"", self.name))
    }

    pub fn fault(&self) -> Fault {
        let why = match &self.backend {
            Backend::Present => "the API server cannot call it".to_owned(),
            Backend::NoService(service) => format!("its Service {service} does not exist"),
            Backend::NoReadyPod(service) => format!("its Service {service} has no ready pod"),
        };
        let object = format!("{} {}", self.kind, quote(&self.configuration));
        Fault::new(format!("the webhook {} has failurePolicy Fail, and {why}", self.name)).hint(format!(
            "bring the webhook's server back. If it is uninstalled, or the webhook blocks its own pods, save and \
             delete its configuration:\n  kubectl get {object} -o yaml > webhook.yaml\n  kubectl delete {object}"
        ))
    }
}

impl Admission {
    pub fn broken_webhooks(&self) -> impl Iterator<Item = &Webhook> {
        self.webhooks.iter().filter(|webhook| {
            webhook.backend != Backend::Present || self.failed_writes.iter().any(|write| webhook.has_failed(write))
        })
    }

    /// The first failure stands for all.
    pub fn write_fault(writes: &[&FailedWrite]) -> Option<Fault> {
        let objects: Vec<&str> = writes.iter().map(|write| write.object.words()).collect();
        let cause = one_line(&writes.first()?.message);
        Some(
            Fault::new(format!("a dry-run write fails for {}: {cause}", text::list(&objects)))
                .hint("read kube-apiserver's log under /var/log/pods on a control-plane node"),
        )
    }

    /// Why a runbook that writes these objects could not finish.
    pub fn obstacle(&self, objects: &[Object]) -> Option<Fault> {
        let essential: Vec<&FailedWrite> =
            self.failed_writes.iter().filter(|it| objects.contains(&it.object)).collect();
        let fault = Self::write_fault(&essential)?;
        let blamed = self.webhooks.iter().find(|webhook| essential.iter().any(|write| webhook.has_failed(write)));
        Some(Fault { hint: blamed.and_then(|webhook| webhook.fault().hint).or(fault.hint.clone()), ..fault })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_that_a_runbook_needs_is_an_obstacle_and_its_webhook_is_named() {
        let webhook =
            |name: &str, backend| Webhook { kind: "hook", configuration: name.into(), name: name.into(), backend };
        let admission = |object| Admission {
            webhooks: vec![
                webhook("a", Backend::Present),
                webhook("b", Backend::Present),
                webhook("c", Backend::NoService("ns/c".into())),
            ],
            failed_writes: vec![FailedWrite { object, message: r#"failed calling webhook "b""#.into() }],
        };
        assert_eq!(admission(Object::UserPod).broken_webhooks().map(|it| it.name.clone()).collect::<String>(), "bc");
        assert_eq!(admission(Object::UserPod).obstacle(&Object::OF_A_JOIN), None);
        assert!(
            admission(Object::Pod)
                .obstacle(&Object::OF_A_JOIN)
                .unwrap()
                .hint
                .unwrap()
                .ends_with("kubectl delete hook b")
        );
    }
}
