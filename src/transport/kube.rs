//! A client for one Kubernetes API server. It never retries by itself, so a 429 or a 503 is seen.

use std::time::Duration;

use http::Method;
use hyper_util::rt::TokioExecutor;
use serde::de::DeserializeOwned;
use tower::ServiceExt;

use super::Permit;
use super::tls::{Dialer, root_cause};
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

const DEADLINE: Duration = Duration::from_secs(15);

/// A request that changes an object.
#[derive(Clone, Copy)]
pub enum Write<'a> {
    Create(&'a Value),
    Replace(&'a Value),
    Patch(PatchKind, &'a Value),
    /// With its DeleteOptions.
    Delete(&'a Value),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum PatchKind {
    #[default]
    Merge,
    Strategic,
    Json,
    #[serde(skip)]
    Apply,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn message(&self) -> String {
        let status: Option<Value> = serde_json::from_str(&self.body).ok();
        status
            .and_then(|status| Some(status.get("message")?.as_str()?.to_owned()))
            .unwrap_or_else(|| self.body.trim().chars().take(600).collect())
    }

    pub fn fault(&self) -> Fault {
        Fault::new(format!("the Kubernetes API answered {}: {}", self.status, self.message()))
    }

    pub fn ok(self) -> Result<Self> {
        if self.is_success() { Ok(self) } else { Err(self.fault()) }
    }

    /// The object, or `None` for 404.
    pub fn object<T: DeserializeOwned>(self) -> Result<Option<T>> {
        if self.status == 404 {
            return Ok(None);
        }
        serde_json::from_str(&self.ok()?.body)
            .map(Some)
            .map_err(|error| Fault::new(format!("the API's answer cannot be read: {error}")))
    }
}

#[derive(Clone)]
pub struct ApiServer {
    client: kube::Client,
    pub host: HostName,
    deadline: Duration,
}

impl ApiServer {
    pub fn new(dialer: Dialer) -> Self {
        let host = dialer.via.name.clone();
        let http =
            hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build::<_, kube::client::Body>(dialer);
        Self { client: kube::Client::new(http.boxed(), "default"), host, deadline: DEADLINE }
    }

    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    pub(super) fn direct(client: kube::Client, host: &str) -> Self {
        Self { client, host: host.into(), deadline: DEADLINE }
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: Option<&Value>) -> Result<Reply> {
        tracing::debug!(host = %self.host, "{method} {path}");
        let fault = |cause: Fault| cause.within(format!("the API server on {}", self.host));
        let request = http::Request::builder()
            .method(method)
            .uri(format!("http://kubernetes{path}"))
            .header("content-type", content_type);
        let request = request
            .header("user-agent", "runbook")
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes().into());
        let exchange = async {
            let response = self.client.send(request.map_err(|error| fault(root_cause(&error)))?).await;
            let (head, body) = response.map_err(|error| fault(root_cause(&error)))?.into_parts();
            let body = body.collect_bytes().await.map_err(|error| fault(root_cause(&error)))?;
            Ok(Reply { status: head.status.as_u16(), body: String::from_utf8_lossy(&body).into_owned() })
        };
        let late = |_| fault(Fault::new(format!("no answer in {} s", self.deadline.as_secs())));
        tokio::time::timeout(self.deadline, exchange).await.map_err(late)?
    }

    pub async fn get(&self, path: &str) -> Result<Reply> {
        self.send(Method::GET, path, "application/json", None).await
    }

    pub async fn ready(&self) -> Result<()> {
        let late = |_| Fault::new(format!("the API server on {}: no answer to /readyz in 4 s", self.host));
        let reply = tokio::time::timeout(Duration::from_secs(4), self.get("/readyz")).await.map_err(late)??;
        let failing: Vec<&str> =
            reply.body.lines().filter_map(|line| line.strip_prefix("[-]")?.split(' ').next()).collect();
        match reply.status {
            200 => Ok(()),
            _ if failing.is_empty() => Err(reply.fault().within(&self.host)),
            _ => Err(Fault::new(format!("the API server on {} is not ready: {}", self.host, failing.join(", ")))),
        }
    }

    /// Asks what a write would give. The server stores nothing, so this needs no permit.
    pub async fn dry_run(&self, path: &str, write: Write<'_>) -> Result<Reply> {
        self.mutate(&format!("{path}{}dryRun=All", if path.contains('?') { '&' } else { '?' }), write).await
    }

    pub async fn write(&self, _: &Permit, path: &str, write: Write<'_>) -> Result<Reply> {
        self.mutate(path, write).await
    }

    async fn mutate(&self, path: &str, write: Write<'_>) -> Result<Reply> {
        let (method, content_type, body) = match write {
            Write::Create(body) => (Method::POST, "application/json", body),
            Write::Replace(body) => (Method::PUT, "application/json", body),
            Write::Delete(body) => (Method::DELETE, "application/json", body),
            Write::Patch(PatchKind::Merge, body) => (Method::PATCH, "application/merge-patch+json", body),
            Write::Patch(PatchKind::Strategic, body) => (Method::PATCH, "application/strategic-merge-patch+json", body),
            Write::Patch(PatchKind::Json, body) => (Method::PATCH, "application/json-patch+json", body),
            Write::Patch(PatchKind::Apply, body) => (Method::PATCH, "application/apply-patch+yaml", body),
        };
        self.send(method, path, content_type, Some(body)).await
    }
}
