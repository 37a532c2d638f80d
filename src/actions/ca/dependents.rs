//! `ca.dependents`

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Pod, Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::decide::host_change::Files;
use crate::decide::node::identity::MatchesHost;
use crate::decide::objects::kind::DEFINITIONS;
use crate::decide::rotation::dependents::{restart_commands, trusts};
use crate::decide::rotation::tokens::{TOKEN_SECRETS, is_outdated};
use crate::formats::certificate::{is_issued_by, split, without};
use crate::formats::objects;
use crate::layout::kubeadm::certificates::Server;
use crate::layout::paths::{ADMIN_KUBECONFIG, KUBELET_CLIENT_CERTIFICATE, KUBELET_SIGNED_SERVING_CERTIFICATE};
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::model::{Value, text};
use crate::operations::archive::read_texts;
use crate::operations::context::Reader;
use crate::operations::output::Output;

const WITH_CA_BUNDLES: [(&str, &str); 4] = [
    ("validatingwebhookconfiguration", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"),
    ("mutatingwebhookconfiguration", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"),
    ("apiservice", "/apis/apiregistration.k8s.io/v1/apiservices"),
    ("customresourcedefinition", DEFINITIONS),
];

/// Lists what still depends on the old CAs or the old service-account key: nodes, other certificates on them, pods,
/// webhooks and tokens in Secrets.
#[derive(Deserialize, JsonSchema)]
pub struct Dependents {
    /// The node that has the new CAs.
    issuer: HostName,
    /// The time from which a container that starts has the new CA, in seconds since 1970.
    since: i64,
    /// List them as manual follow-ups.
    #[serde(default)]
    as_follow_ups: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// What to do about each.
    list: String,
}

async fn on_nodes(cx: &Reader<'_>, new: &Files, old: &str) -> Result<Vec<String>> {
    let nodes = cx.cluster.nodes().await?;
    let mut refreshed = Vec::new();
    let mut found = Vec::new();
    for (host, facts) in cx.cluster.reachable(cx.cluster.hosts()).await {
        let Some(node) = cx.cluster.identity(&host).await?.find(&nodes)? else { continue };
        let pki_dir = facts.layout.pki_dir;
        let paths = [pki_dir, KUBELET_CLIENT_CERTIFICATE, KUBELET_SIGNED_SERVING_CERTIFICATE].map(str::to_owned);
        let mut files = read_texts(cx, &host, &paths).await?;
        let client = files.remove(KUBELET_CLIENT_CERTIFICATE).unwrap_or_default();
        if new.get("ca.crt").is_some_and(|ca| is_issued_by(&client, ca)) {
            refreshed.push(node.name());
        }
        // The run replaces that one itself, after the pause.
        files.remove(&format!("{pki_dir}/{}.crt", Server::Api.file()));
        let is_old = |pem: &String| {
            split(pem).first().is_some_and(|first| is_issued_by(first, old) && !without(first, old).is_empty())
        };
        for path in files.into_iter().filter(|(_, pem)| is_old(pem)).map(|(path, _)| path) {
            found.push(if path == KUBELET_SIGNED_SERVING_CERTIFICATE {
                format!("On {host}, move {path} away and restart kubelet. Then approve its request for a new one.")
            } else {
                format!("On {host}, issue {path} again from the new CA.")
            });
        }
    }
    let missed: Vec<&str> = nodes.iter().map(MatchesHost::name).filter(|name| !refreshed.contains(name)).collect();
    if !missed.is_empty() {
        found.push(format!(
            "These nodes could not be reached, and have only the old CA: {}. After the rotation, copy ca.crt to each from \
             a control-plane node, and run:\n  runbook apply repair-node -i INVENTORY -e node=HOST",
            missed.join(", ")
        ));
    }
    Ok(found)
}

async fn in_the_api(cx: &Reader<'_>, new: &Files, old: &str, since: i64) -> Result<Vec<String>> {
    let mut found = Vec::new();
    let mut commands = BTreeSet::new();
    cx.cluster.for_each("/api/v1/pods", |pod: Pod| commands.extend(restart_commands(&[pod], since as f64))).await?;
    if !commands.is_empty() {
        found.push(format!(
            "These pods started with the old CA. Restart each that talks to the API:\n  {}",
            Vec::from_iter(commands).join("\n  ")
        ));
    }
    for (kind, path) in WITH_CA_BUNDLES {
        for object in cx.cluster.list::<Value>(path).await?.iter().filter(|object| trusts(object, old)) {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            found.push(format!("{kind}/{name} trusts the old CA. Replace its caBundle and its server's certificate."));
        }
    }
    let secrets = cx.cluster.list::<Secret>(TOKEN_SECRETS).await?;
    let outdated = secrets.iter().filter(|it| is_outdated(it, new.get("sa.pub").map_or("", String::as_str)));
    let names: Vec<String> = outdated.map(|secret| objects::qualified_name(&secret.metadata)).collect();
    if !names.is_empty() {
        found.push(format!("The tokens in these Secrets will be replaced: {}.", text::list(&names)));
    }
    Ok(found)
}

impl Query for Dependents {
    const NAME: &str = "ca.dependents";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let new = super::new_files(cx, &self.issuer).await?.unwrap_or_default();
        let old = &cx.cluster.facts(&self.issuer).await?.retired_cas;
        let mut found = [on_nodes(cx, &new, old).await?, in_the_api(cx, &new, old, self.since).await?].concat();
        let summary = format!("found {} that the old CAs or key still serve", text::count(found.len(), "item"));
        found.push(format!(
            "Kubeconfigs and tokens outside the cluster cannot be found from here, so replace each. To print a new \
             admin.conf, run on {}:\n  sudo cat {ADMIN_KUBECONFIG}",
            self.issuer
        ));
        let list = found.join("\n");
        Ok(Output::new(summary).with(Outputs { list }).leaving(found.into_iter().filter(|_| self.as_follow_ups)))
    }
}
