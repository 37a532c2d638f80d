//! Reads the Kubernetes objects that most actions need.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;

use super::{Cluster, clock, lists};
use crate::decide::drain::PodsByNode;
use crate::decide::node::identity::MatchesHost;
use crate::formats::nodes::node_path;
use crate::formats::objects::escape;
use crate::formats::version::Version;
use crate::layout::kubeadm::config_maps::{KUBEADM_CONFIG, require_sections};
use crate::model::fault::{Fault, Result};
use crate::model::name::NodeName;
use crate::model::{Value, yaml};

impl Cluster {
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        Ok(self.shared_nodes().await?.to_vec())
    }

    /// Without their images and managed fields, which are most of their size.
    pub async fn shared_nodes(&self) -> Result<Arc<Vec<Node>>> {
        let read = async {
            let mut nodes = Vec::new();
            let keep = |mut node: Node| {
                node.metadata.managed_fields = None;
                node.status.iter_mut().for_each(|status| status.images = None);
                nodes.push(node);
            };
            self.for_each("/api/v1/nodes", keep).await?;
            Ok(nodes)
        };
        self.lists.nodes.get(read).await
    }

    pub async fn daemon_sets(&self) -> Result<Arc<Vec<DaemonSet>>> {
        self.lists.daemon_sets.get(self.list("/apis/apps/v1/daemonsets")).await
    }

    pub async fn budgets(&self) -> Result<Arc<Vec<PodDisruptionBudget>>> {
        let read = async {
            let mut budgets: Vec<PodDisruptionBudget> = self.list("/apis/policy/v1/poddisruptionbudgets").await?;
            if budgets.is_empty() {
                budgets = self.list("/apis/policy/v1beta1/poddisruptionbudgets").await?;
                // In that version an empty selector covers no pod.
                budgets.retain(|it| it.spec.as_ref().is_some_and(|spec| spec.selector != Some(Default::default())));
            }
            Ok(budgets)
        };
        self.lists.budgets.get(read).await
    }

    /// The Node of an inventory host, or else the Node of that name.
    pub async fn node(&self, host_or_node: &str) -> Result<Option<Node>> {
        if !self.fleet.inventory.hosts.contains_key(host_or_node) {
            return self.get(&node_path(&host_or_node.into())).await;
        }
        Ok(self.identity(&host_or_node.into()).await?.find(self.shared_nodes().await?.iter())?.cloned())
    }

    pub async fn existing_node(&self, host_or_node: &str) -> Result<Node> {
        match self.node(host_or_node).await? {
            Some(node) => Ok(node),
            None => Err(Fault::unknown("node", host_or_node, self.nodes().await?.iter().map(MatchesHost::name))),
        }
    }

    pub async fn pods_on(&self, node: &NodeName) -> Result<Vec<Pod>> {
        self.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{}", escape(node))).await
    }

    /// A node's pods, with at least the fields of `PodsByNode`. Use this to look at many nodes.
    pub async fn pod_summaries_on(&self, node: &NodeName) -> Result<Vec<Pod>> {
        if !lists::needs_all_pods() {
            return self.pods_on(node).await;
        }
        let read = async {
            let mut pods = PodsByNode::default();
            self.for_each("/api/v1/pods", |pod| pods.add(pod)).await?;
            Ok(pods)
        };
        Ok(self.lists.pods.get(read).await?.on(node))
    }

    /// Seconds since 1970, by the clock of the API server in use; with a kubeconfig, by ours.
    pub async fn clock(&self) -> Result<f64> {
        if self.kubeconfig().await.is_some() {
            return Ok(clock::local_clock());
        }
        Ok(self.facts(&self.api().await?.host).await?.clock())
    }

    /// One YAML document that a ConfigMap holds; null if there is none.
    pub async fn config_document(&self, path: &str, key: &str) -> Result<Value> {
        let text = self.get::<ConfigMap>(path).await?.and_then(|map| map.data?.remove(key)).unwrap_or_default();
        Ok(yaml::parse(path, &text)?.value())
    }

    /// kubeadm's ClusterConfiguration.
    pub async fn configuration(&self) -> Result<Value> {
        match self.config_document(KUBEADM_CONFIG, "ClusterConfiguration").await? {
            config if config.is_object() => require_sections(&config).map(|()| config),
            _ => Err(Fault::new("kube-system/kubeadm-config contains no ClusterConfiguration")
                .hint("only clusters made by kubeadm are supported")),
        }
    }

    /// The API server's own word.
    pub async fn version(&self) -> Result<Version> {
        let told = self.get::<Value>("/version").await?.unwrap_or_default();
        Version::find_minor(told["gitVersion"].as_str().unwrap_or_default())
            .ok_or_else(|| Fault::new("the API server did not report its version"))
    }
}
