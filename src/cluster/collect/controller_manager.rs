//! Reads how the controller-manager runs on each host.

use std::collections::BTreeMap;

use futures::future::join_all;

use crate::cluster::Cluster;
use crate::cluster::sections::read_sections;
use crate::decide::controller_manager::{Instance, POD, UNIT, UNIT_PATH};
use crate::layout::paths;
use crate::model::fault::Result;
use crate::transport::host::Host;

impl Instance {
    pub async fn on(host: &Host) -> Result<Self> {
        let variables = [("pod", POD), ("unit", UNIT), ("unit_path", UNIT_PATH)];
        let mut sections = read_sections(host, &[paths::FUNCTIONS, LOOK].concat(), &variables).await?;
        let manifest = sections.remove("manifest").unwrap_or_default();
        let [is_with_kubelet, pod_runs, has_unit, unit_runs, has_rbd, has_api_server] =
            ["live", "running", "unit", "active", "rbd", "api"].map(|name| sections.contains_key(name));
        Ok(Self { manifest, is_with_kubelet, pod_runs, has_unit, unit_runs, has_rbd, has_api_server })
    }
}

const LOOK: &str = r#"section() { printf '\n%s %s\n' "$mark" "$1"; }
[ ! -e "$(manifest_of "$pod")" ] || { section manifest && cat "$(manifest_of "$pod")"; }
! is_live "$pod" || section live
! is_live kube-apiserver || section api
[ -z "$(pod_processes "$pod")" ] || section running
[ ! -e "/etc/systemd/system/$unit" ] || section unit
! systemctl -q is-active "$unit" || section active
! PATH=$unit_path command -v rbd > /dev/null || section rbd"#;

/// Those of the working control planes that let us in. One that was stopped whole must not be woken.
pub async fn read_all(cluster: &Cluster) -> BTreeMap<String, Instance> {
    let look = async |host: String| Some((Instance::on(&*cluster.fleet.host(&host).ok()?).await.ok()?, host));
    let seen = join_all(cluster.control_hosts().into_iter().map(look)).await.into_iter().flatten();
    seen.filter(|(it, _)| it.has_api_server && !it.manifest.is_empty()).map(|(it, host)| (host, it)).collect()
}
