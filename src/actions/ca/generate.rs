//! `ca.generate`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::decide::host_change::{Files, HostChange};
use crate::formats::certificate::key_pins;
use crate::layout::kubeadm::certificates::{Authority, ROTATION_DIR};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::Effect;
use crate::operations::context::{Reader, Writer};
use crate::operations::host_change::{self, Touched};
use crate::operations::kubeadm_preview;
use crate::operations::output::{Finding, Output};

/// Has kubeadm make new CAs and a new service-account key, in a directory that nothing reads yet. They replace any that
/// an abandoned rotation has left there.
#[derive(Deserialize, JsonSchema)]
pub struct Generate {
    /// Make none for etcd.
    #[serde(default)]
    keep_etcd_ca: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The hash of the old CA's public key.
    old_ca: String,
    /// The hash of the new CA's public key. `resume` and `rollback` accept a cluster with either.
    new_ca: String,
}

impl Generate {
    async fn plan(&self, cx: &Reader<'_>) -> Result<HostChange> {
        let pki_dir = cx.facts().await?.layout.pki_dir;
        let authorities = Authority::ALL.into_iter().filter(|it| *it != Authority::Etcd || !self.keep_etcd_ca);
        let phases = authorities.map(Authority::phase).chain(["sa".to_owned()]);
        let commands: Vec<String> = phases.map(|phase| format!("init phase certs {phase}")).collect();
        let made = kubeadm_preview::run(cx, &cx.cluster.configuration().await?, &Files::new(), &commands).await?;
        let directory = format!("{pki_dir}/{ROTATION_DIR}");
        let staged = super::staged(cx, &cx.host()?.name).await?;
        let present: Files = staged.into_iter().map(|(name, text)| (format!("{directory}/{name}"), text)).collect();
        let mut change = HostChange::new(format!("make the new CAs and keys in {directory}"));
        present.keys().for_each(|path| change.remove(&present, path));
        // kubeadm may put the service-account key in its usual directory, whatever the configuration says.
        for (path, text) in &made {
            let name = path.strip_prefix(pki_dir).map_or(path.rsplit('/').next(), |rest| rest.strip_prefix('/'));
            change.write(&present, &format!("{directory}/{}", name.unwrap_or_default()), text);
        }
        Ok(change)
    }
}

impl Action for Generate {
    const NAME: &str = "ca.generate";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;
    type Memo = Touched;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Touched, Outputs>> {
        host_change::inspect(cx, &self.plan(cx).await?).await
    }

    async fn apply(&self, cx: &Writer<'_>, touched: &Touched) -> Result<Output<Outputs>> {
        touched.make::<()>(cx, self.plan(cx)).await?;
        let pin = |pem: &str| key_pins(pem).into_iter().next().unwrap_or_default();
        let old_ca = pin(&cx.facts().await?.ca);
        let new_ca = pin(super::staged(cx, &cx.host()?.name).await?.get("ca.crt").map_or("", String::as_str));
        Ok(Output::new(format!("the CA {new_ca} will replace {old_ca}")).with(Outputs { old_ca, new_ca }))
    }
}

impl Reversible for Generate {
    async fn undo(&self, cx: &Writer<'_>, touched: &Touched) -> Result<Output> {
        touched.take_back(cx).await
    }
}
