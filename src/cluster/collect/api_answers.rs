//! Puts the same requests to each API server.

use std::collections::BTreeMap;

use futures::future::try_join_all;

use super::admission::{CONFIG_MAPS, has_failed, test_object};
use crate::cluster::Cluster;
use crate::model::Value;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::transport::kube::{Reply, Write};

pub struct Answers {
    pub kube_system_uid: String,
    /// The IDs of the keys with which the process verifies tokens.
    pub token_keys: Vec<String>,
    /// The server's message, if the request fails.
    pub secret_read_error: Option<String>,
    pub write_error: Option<String>,
}

pub async fn read_all(cluster: &Cluster, hosts: &[HostName]) -> Result<BTreeMap<HostName, Answers>> {
    let all = try_join_all(hosts.iter().map(|host| read(cluster, host))).await?;
    Ok(hosts.iter().cloned().zip(all).collect())
}

async fn read(cluster: &Cluster, host: &HostName) -> Result<Answers> {
    let server = cluster.api_on(host).await?;
    let object = test_object();
    let namespace = server.get("/api/v1/namespaces/kube-system").await?.object::<Value>()?.unwrap_or_default();
    let keys = server.get("/openid/v1/jwks").await?.object::<Value>().ok().flatten().unwrap_or_default();
    let secrets = server.get("/api/v1/secrets?limit=1").await;
    let write = server.dry_run(CONFIG_MAPS, Write::Create(&object)).await;
    let error = |reply: Result<Reply>| match reply {
        Ok(reply) => has_failed(&reply).then(|| reply.message()),
        Err(fault) => Some(fault.message),
    };
    let ids = keys["keys"].as_array().into_iter().flatten().filter_map(|key| key["kid"].as_str());
    let mut token_keys: Vec<String> = ids.map(str::to_owned).collect();
    token_keys.sort();
    Ok(Answers {
        kube_system_uid: namespace["metadata"]["uid"].as_str().unwrap_or_default().to_owned(),
        token_keys,
        secret_read_error: error(secrets),
        write_error: error(write),
    })
}
