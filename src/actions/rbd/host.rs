//! `rbd.host`

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::storage::v1::StorageClass;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::cluster::collect::{controller_manager, storage};
use crate::decide::controller_manager::{Instance, UNIT_PATH};
use crate::decide::rbd;
use crate::formats::objects::{escape, name};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::{secrets, text};
use crate::operations::context::Reader;
use crate::operations::output::Output;
use crate::shell::script;

/// Chooses a control-plane node that has `rbd`, and verifies its access to each Pending PVC's pool.
#[derive(Deserialize, JsonSchema)]
pub struct ChooseHost {
    /// The host to use.
    prefer: Option<HostName>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The chosen host.
    host: HostName,
    /// The other working control-plane nodes.
    others: Vec<HostName>,
}

impl ChooseHost {
    fn candidates<'a>(&self, instances: &'a BTreeMap<HostName, Instance>) -> Result<Vec<&'a HostName>> {
        let all = Vec::from_iter(instances.keys());
        let kept = instances.iter().find(|(_, instance)| instance.has_unit).map(|(host, _)| host);
        if let Some((kept, _)) = kept.zip(self.prefer.as_ref()).filter(|(kept, preferred)| kept != preferred) {
            return Err(Fault::new(format!("the controller-manager already runs on the host {kept}"))
                .hint("name that host, or leave the host out"));
        }
        let allowed: Vec<&HostName> =
            all.iter().copied().filter(|host| kept.or(self.prefer.as_ref()).is_none_or(|one| one == *host)).collect();
        match allowed.iter().copied().filter(|host| instances[*host].has_rbd).collect::<Vec<_>>() {
            _ if all.is_empty() => Err(Fault::new(
                "no reachable control-plane node has the controller-manager as a static pod",
            )
            .hint(
                "give an inventory with the control-plane nodes; only kubeadm's and Kubespray's layouts are supported",
            )),
            _ if allowed.is_empty() => {
                Err(Fault::unknown("working control-plane node", self.prefer.as_deref().unwrap_or_default(), all))
            }
            none if none.is_empty() => {
                Err(Fault::new(format!("the rbd binary is missing on {}", text::list(&allowed)))
                    .hint("install ceph-common on one control-plane node"))
            }
            able => Ok(able),
        }
    }
}

async fn enter_pool(cx: &Reader<'_>, host: &HostName, class: &StorageClass) -> Result<String> {
    // The provisioner ignores the case of these names.
    let parameter = |wanted: &str| {
        class
            .parameters
            .iter()
            .flatten()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value.as_str())
    };
    let broken = |why: String| {
        Fault::new(format!("the StorageClass {} {why}", name(&class.metadata))).hint("fix the StorageClass first")
    };
    let required = |wanted: &str| parameter(wanted).ok_or_else(|| broken(format!("has no `{wanted}`")));
    let monitors = required("monitors")?;
    let secret_name = required("adminSecretName")?;
    required("userSecretName")?;
    let pool = parameter("pool").unwrap_or("rbd");
    let place = parameter("adminSecretNamespace").unwrap_or("default");
    let secret = cx
        .cluster
        .get::<Secret>(&format!("/api/v1/namespaces/{}/secrets/{}", escape(place), escape(secret_name)))
        .await?;
    let mut data = secret
        .filter(|secret| secret.type_.as_deref() == Some("kubernetes.io/rbd"))
        .and_then(|secret| secret.data)
        .unwrap_or_default();
    let key = data.remove("key").or(data.into_values().next());
    let key = key.ok_or_else(|| {
        broken(format!("needs the Secret {place}/{secret_name}, of the type kubernetes.io/rbd and with a key"))
    })?;
    let key = String::from_utf8_lossy(&key.0).trim().to_owned();
    secrets::remember(&key);
    let script = script!(
        "scripts/list-pool.sh",
        UNIT_PATH = UNIT_PATH,
        POOL = pool,
        ADMIN_ID = parameter("adminId").unwrap_or("admin"),
        MONITORS = monitors
    );
    let exit = cx.cluster.fleet.host(host)?.inspect(script.stdin(key)).await?;
    match exit.rc {
        0 => Ok(pool.to_owned()),
        124 => Err(Fault::new(format!("Ceph at {monitors} does not answer {host}"))
            .hint("check the monitors' addresses, the firewall and the OSDs")),
        _ => Err(exit
            .fault(&format!("listing the pool {pool} from {host}"))
            .hint("check the class's pool and adminId, and the key in its Secret")),
    }
}

impl Query for ChooseHost {
    const NAME: &str = "rbd.host";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let instances = controller_manager::read_all(cx.cluster).await;
        let storage = storage::read(cx.cluster).await?;
        let classes: BTreeMap<&str, &StorageClass> =
            rbd::pending(&storage).into_values().map(|(_, class)| (name(&class.metadata), class)).collect();
        let mut faults = Vec::new();
        for host in self.candidates(&instances)? {
            match futures::future::try_join_all(classes.values().map(|class| enter_pool(cx, host, class))).await {
                Ok(pools) => {
                    let proof: String = pools.iter().map(|pool| format!(", and can access the pool {pool}")).collect();
                    let others = instances.keys().filter(|other| *other != host).cloned().collect();
                    return Ok(
                        Output::new(format!("{host} has rbd{proof}")).with(Outputs { host: host.clone(), others })
                    );
                }
                Err(fault) => faults.push(fault),
            }
        }
        Err(Fault::all(faults).err().unwrap_or_default())
    }
}
