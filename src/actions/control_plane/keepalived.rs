//! `control_plane.keepalived`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::keepalived;
use crate::decide::endpoint::keepalived::Comparison;
use crate::formats::address::Address;
use crate::formats::keepalived::as_backup;
use crate::layout::paths::{KEEPALIVED_CONFIG, KEEPALIVED_DIR};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::archive::read_files;
use crate::operations::context::{Reader, Writer};
use crate::operations::join::staging_dir::StagingDir;
use crate::operations::output::{Finding, Output};
use crate::shell::{Script, one_liner};

/// Starts keepalived on a new control-plane node, if its peers hold the API endpoint's address that way. A host without
/// a configuration for that address gets a peer's.
#[derive(Deserialize, JsonSchema)]
pub struct StartKeepalived {
    /// The API endpoint.
    endpoint: String,
}

impl StartKeepalived {
    async fn compare(&self, cx: &Reader<'_>) -> Result<Option<Comparison>> {
        keepalived::compare(cx.cluster, &cx.host()?.name, &Address::parse(&self.endpoint)?).await
    }
}

/// Sends the peer's files, and gives the script that puts them in place.
async fn send_files(cx: &Writer<'_>, seen: &Comparison) -> Result<Script> {
    let mut install = Script::default();
    for (at, mut file) in read_files(cx, &seen.peer, &seen.peers.files).await?.into_iter().enumerate() {
        let path = file.path.to_string_lossy().into_owned();
        if path == KEEPALIVED_CONFIG {
            file.content = as_backup(&seen.peers.text).into_bytes();
        }
        let place = StagingDir::send_copy(cx, &format!("keepalived-{at}"), &file, &path).await?;
        install = install.then(one_liner!(r#"record_path "$FILE""#, FILE = path)).then(place);
    }
    Ok(install)
}

impl Action for StartKeepalived {
    const NAME: &str = "control_plane.keepalived";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let Some(seen) = self.compare(cx).await? else {
            return Ok(Finding::settled("no peer holds the endpoint's address with keepalived"));
        };
        // The run has got this far only if these were accepted.
        let differences = seen.differences();
        if !differences.is_empty() {
            let follow_ups = differences.iter().map(|fault| format!("Fix this difference by hand: {}", fault.message));
            return Ok(Finding::Settled(Output::new("keepalived is left as it is").leaving(follow_ups)));
        }
        if seen.own.can_hold(&seen.addresses) {
            return Ok(Finding::settled("keepalived is running"));
        }
        let copy = format!("copy {KEEPALIVED_DIR} from {}, and ", seen.peer);
        Ok(Finding::Needed(Change::new(format!("{}start keepalived", if seen.needs_copy() { &copy } else { "" })), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let install = match self.compare(cx).await? {
            Some(seen) if seen.needs_copy() => send_files(cx, &seen).await?,
            _ => Script::default(),
        };
        let start =
            one_liner!("systemctl -q enable keepalived; systemctl restart keepalived; require_unit_up keepalived");
        cx.change("starting keepalived", install.then(start)).await?;
        StagingDir::clear(cx).await?;
        Ok(Output::new("keepalived is running"))
    }
}

impl Reversible for StartKeepalived {
    async fn undo(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        StagingDir::clear(cx).await?;
        cx.change("stopping keepalived", one_liner!("systemctl -q disable --now keepalived; undo_changes")).await?;
        Ok(Output::new("stopped keepalived, and restored its files"))
    }
}
