//! Finds and deletes what a finished run has left on a host.

use super::rejoin::kept_dir;
use crate::decide::prune::Leftover;
use crate::model::duration::HumanDuration;
use crate::model::fault::Result;
use crate::shell::{one_liner, script};
use crate::transport::Permit;
use crate::transport::host::Host;

const DELETE_TIMEOUT: HumanDuration = HumanDuration::seconds(600);

/// Root and the login user each have a state directory. `etcd_dir` is the data directory of the host's member.
pub async fn find(host: &Host, run: &str, used_root: bool, etcd_dir: Option<&str>) -> Result<Vec<Leftover>> {
    let kept = etcd_dir.map(|directory| kept_dir(run, directory)).unwrap_or_default();
    let mut found: Vec<Leftover> = Vec::new();
    for needs_root in [true, false].into_iter().filter(|as_root| used_root || !as_root) {
        let script = script!("scripts/leftovers.sh", RUN = run, KEPT = kept).with_root(needs_root);
        let seen = host.sections(script).await?;
        let with_etcd_data = seen.lines("etcd-data");
        for line in seen.lines("sizes") {
            let Some((kib, path)) = line.split_once('\t') else { continue };
            if found.iter().all(|earlier| earlier.path != path) {
                found.push(Leftover {
                    host: host.name.clone(),
                    path: path.to_owned(),
                    bytes: kib.parse::<i64>().unwrap_or(0).saturating_mul(1024),
                    has_etcd_data: with_etcd_data.iter().any(|other| other == path),
                    needs_root,
                });
            }
        }
    }
    Ok(found)
}

pub async fn delete(permit: &Permit, host: &Host, leftover: &Leftover) -> Result<()> {
    let script = one_liner!(r#"rm -rf -- "$DIRECTORY""#, DIRECTORY = leftover.path);
    let script = script.with_root(leftover.needs_root).timeout(DELETE_TIMEOUT);
    host.run_idempotent(permit, script).await?.ok(&format!("deleting {}", leftover.location())).map(drop)
}
