//! `certificates.external_etcd`

use schemars::JsonSchema;
use serde::Deserialize;

use super::day;
use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::certificates;
use crate::formats::certificate;
use crate::layout::paths::KUBEADM_PKI;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::etcd_ca::{API_SERVER_CERTIFICATE, EtcdCa, MEMBER_CERTIFICATES, Subject};
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Backs up and renews a host's certificates for an external etcd that kubeadm has set up. The CA's key passes only
/// through the host's memory. etcd uses the new certificates without a restart.
#[derive(Deserialize, JsonSchema)]
pub struct RenewExternalEtcd {}

fn path_of(name: &str) -> String {
    format!("{KUBEADM_PKI}/{name}.crt")
}

impl Action for RenewExternalEtcd {
    const NAME: &str = "certificates.external_etcd";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    /// The certificates' paths in the PKI directory, without the extension.
    type Memo = Vec<String>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<String>>> {
        let present = certificates::read(cx.cluster, &cx.host()?.name).await?;
        let names = MEMBER_CERTIFICATES.into_iter().chain([API_SERVER_CERTIFICATE]);
        let names: Vec<String> = names.filter(|name| present.contains_key(&path_of(name))).map(str::to_owned).collect();
        let Some(ca) = present.get(&path_of("etcd/ca")).filter(|_| !names.is_empty()) else {
            return Ok(Finding::settled("it has no certificate for etcd"));
        };
        let keeper = EtcdCa::find(cx, ca, &[]).await?.host;
        let line = |name: &String| {
            let path = path_of(name);
            format!("\n{path}, which expires on {}", day(certificate::expiry(&present[&path])))
        };
        let lines: String = names.iter().map(line).collect();
        Ok(Finding::Needed(Change::new(format!("renew, with new keys and the CA on {keeper}:{lines}")), names))
    }

    async fn apply(&self, cx: &Writer<'_>, names: &Vec<String>) -> Result<Output> {
        let host = &cx.host()?.name;
        let ca = cx.host()?.read(&path_of("etcd/ca")).await?.unwrap_or_default();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let renew = EtcdCa::find(cx, &ca, &[]).await?.issue(cx, host, &names, &Subject::default()).await?;
        cx.change("kubeadm certs renew", renew).await?;
        let present = certificates::read(cx.cluster, host).await?;
        let end = names.iter().map(|name| certificate::expiry(present.get(&path_of(name))?)).min().flatten();
        let now = cx.facts().await?.clock();
        require(end.is_some_and(|end| end.as_second() as f64 > now), || "kubeadm has not renewed them".to_owned())?;
        Ok(Output::new(format!("renewed {} until {}", text::count(names.len(), "certificate"), day(end))))
    }
}

impl Reversible for RenewExternalEtcd {
    async fn undo(&self, cx: &Writer<'_>, names: &Vec<String>) -> Result<Output> {
        let script = one_liner!(
            r#"for name in $NAMES; do restore_copy "$KUBEADM_PKI/$name.key"; restore_copy "$KUBEADM_PKI/$name.crt"; done"#,
            NAMES = names.join(" ")
        );
        cx.change("restoring the certificates", script).await.map(|_| Output::new("restored the old certificates"))
    }
}
