//! The Kubernetes API without SSH, as a kubeconfig on the operator's machine describes it.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::KubeConfigOptions;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::kube::ApiServer;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::{secrets, to_value};

/// What is stored of a kubeconfig: where it is, and none of its credentials.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    /// The file's current one if not given. Loading fills it in, as the current one may change before a resume.
    pub context: Option<String>,
}

impl Source {
    pub fn as_flags(&self) -> String {
        let context = self.context.iter().map(|context| format!(" --context {}", quote(context)));
        format!("--kubeconfig {}{}", quote(&self.path.to_string_lossy()), context.collect::<String>())
    }
}

pub struct Kubeconfig {
    pub source: Source,
    pub server: String,
    /// PEM; empty if the system's roots are trusted.
    pub ca: String,
    file: kube::config::Kubeconfig,
    api: OnceCell<ApiServer>,
}

impl Kubeconfig {
    /// This connects to nothing, and runs no credential plugin.
    pub fn load(source: &Source) -> Result<Self> {
        let path = std::path::absolute(&source.path).map_err(|error| Fault::io("find", &source.path, &error))?;
        let bad = |why: &str| {
            Fault::new(format!("{} is not a usable kubeconfig: {why}", path.display()))
                .hint("check it with `kubectl --kubeconfig FILE config view`")
        };
        Document::read(&path)?;
        // The parser's further lines quote the file, keys and all.
        let file = kube::config::Kubeconfig::read_from(&path)
            .map_err(|error| bad(error.to_string().lines().next().unwrap_or_default()))?;
        for user in file.auth_infos.iter().map(|named| to_value(&named.auth_info)) {
            ["token", "password", "client-key-data"].iter().for_each(|key| secrets::remember_value(&user[key]));
        }
        let name = source.context.clone().or(file.current_context.clone()).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| bad("it has no current context").hint("name one with --context"))?;
        let context = file.contexts.iter().find(|named| named.name == name).and_then(|named| named.context.as_ref());
        let context =
            context.ok_or_else(|| Fault::unknown("context", &name, file.contexts.iter().map(|named| &named.name)))?;
        let cluster = file.clusters.iter().find(|named| named.name == context.cluster);
        let cluster = cluster.and_then(|named| named.cluster.clone()).unwrap_or_default();
        let server = cluster.server.ok_or_else(|| bad(&format!("the context `{name}` has no server")))?;
        let ca = match (cluster.certificate_authority_data, cluster.certificate_authority) {
            (Some(data), _) => String::from_utf8_lossy(&BASE64_STANDARD.decode(data).unwrap_or_default()).into_owned(),
            (None, Some(file)) => crate::local::file::read_text(file.as_ref())?,
            (None, None) => String::new(),
        };
        Ok(Self { source: Source { path, context: Some(name) }, server, ca, file, api: OnceCell::new() })
    }

    pub async fn api(&self) -> Result<ApiServer> {
        let bad = |error: &dyn std::fmt::Display| {
            Fault::new(format!("{} cannot be used: {error}", self.source.path.display()))
                .hint("check that `kubectl --kubeconfig FILE get nodes` works")
        };
        let make = async {
            let options = KubeConfigOptions { context: self.source.context.clone(), ..Default::default() };
            let config = kube::Config::from_custom_kubeconfig(self.file.clone(), &options).await;
            let mut config = config.map_err(|error| bad(&error))?;
            config.default_retry = false;
            let client = kube::Client::try_from(config).map_err(|error| bad(&error))?;
            Ok(ApiServer::direct(client, self.server.trim_start_matches("https://")))
        };
        self.api.get_or_try_init(|| make).await.cloned()
    }
}
