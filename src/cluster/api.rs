//! The Kubernetes API through whichever server is ready.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Cluster;
use crate::formats::address::Address;
use crate::formats::objects::escape;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::transport::kube::{ApiServer, Reply, Write};
use crate::transport::kubeconfig::Kubeconfig;
use crate::transport::tls::Dialer;

/// In every API server's certificate, whatever its address.
pub const SERVICE_NAME: &str = "kubernetes";
/// So that no one answer of a large cluster outlasts the client's deadline.
pub const PAGE_ITEMS: usize = 500;

#[derive(Deserialize)]
struct Page<T> {
    items: Option<Vec<T>>,
    #[serde(default)]
    metadata: ListMeta,
}

/// `None` if the server has no such collection.
pub async fn all_pages<T: DeserializeOwned>(
    path: &str,
    page_items: usize,
    get: impl AsyncFn(&str) -> Result<Reply>,
) -> Result<Option<Vec<T>>> {
    let mut items = Vec::new();
    Ok(each_item(path, page_items, get, |item| items.push(item)).await?.map(|()| items))
}

/// Holds only one page in memory.
pub async fn each_item<T: DeserializeOwned>(
    path: &str,
    page_items: usize,
    get: impl AsyncFn(&str) -> Result<Reply>,
    mut take: impl FnMut(T),
) -> Result<Option<()>> {
    let mut token = String::new();
    loop {
        let separator = if path.contains('?') { '&' } else { '?' };
        let path = format!("{path}{separator}limit={page_items}&continue={}", escape(&token));
        let Some(page) = get(&path).await?.object::<Page<T>>()? else { return Ok(None) };
        page.items.into_iter().flatten().for_each(&mut take);
        match page.metadata.continue_.filter(|next| !next.is_empty() && *next != token) {
            Some(next) => token = next,
            None => return Ok(Some(())),
        }
    }
}

impl Cluster {
    /// From `via` to an API server, with `via`'s credentials. The address itself must be in the certificate.
    pub async fn api_dialer(&self, via: &HostName, to: Option<&Address>) -> Result<Dialer> {
        let facts = self.facts(via).await?;
        let (own, credentials) = facts
            .admin_access
            .as_ref()
            .ok_or_else(|| Fault::new(format!("{via} has no API server manifest, or no usable admin.conf")))?;
        let (address, name) = to.map_or((own, SERVICE_NAME), |to| (to, &to.host));
        Dialer::new(self.fleet.host(via)?, (&address.host, address.port), name, credentials, "http/1.1")
    }

    pub async fn api_on(&self, host: &HostName) -> Result<ApiServer> {
        self.api_dialer(host, None).await.map(ApiServer::new)
    }

    /// Whichever API server answers behind a host's own proxy.
    pub async fn api_behind(&self, host: &HostName, port: u16) -> Result<ApiServer> {
        let credentials = self.donor(&[]).await?.1.api.as_ref().map(|api| api.credentials.clone()).unwrap_or_default();
        Dialer::new(self.fleet.host(host)?, ("127.0.0.1", port), SERVICE_NAME, &credentials, "http/1.1")
            .map(ApiServer::new)
    }

    /// The kubeconfig, if it is the way to the API.
    /// The hosts' own servers come first, as those are sure to be their cluster's.
    pub async fn kubeconfig(&self) -> Option<&Kubeconfig> {
        let kubeconfig = self.fleet.kubeconfig.as_ref()?;
        // RKE leaves no admin's credentials on a host, and its user may have no sudo.
        let hosts = if self.fleet.inventory.is_rke { Vec::new() } else { self.reachable(self.control_hosts()).await };
        hosts.iter().all(|(_, facts)| facts.admin_access.is_none()).then_some(kubeconfig)
    }

    /// A ready API server whose etcd is part of the cluster, so never one that a wiped node started afresh.
    pub async fn api(&self) -> Result<ApiServer> {
        let mut chosen = self.api_server.lock().await;
        if let Some(server) = &*chosen {
            return Ok(server.clone());
        }
        if let Some(kubeconfig) = self.kubeconfig().await {
            let server = kubeconfig.api().await?;
            // Not /readyz, which a proxy such as Rancher's may not pass on.
            let answer = server.get("/version").await.and_then(Reply::ok);
            answer.map_err(|fault| fault.hint("check the kubeconfig, or check the hosts with -i INVENTORY"))?;
            return Ok(chosen.insert(server).clone());
        }
        let candidates = match self.membership().await {
            Ok(membership) if membership.cannot_serve() => {
                return Err(Fault::new("no Kubernetes API server can be ready, as etcd has no quorum or no data")
                    .hint("`runbook status` says what to do"));
            }
            Ok(membership) => membership.api_hosts,
            // etcd may run elsewhere, out of sight.
            Err(_) => self.control_hosts().into_iter().collect(),
        };
        let mut faults = vec![
            Fault::new("no Kubernetes API server is ready")
                .hint("run `runbook status`, and read kube-apiserver's log under /var/log/pods"),
        ];
        for host in self.by_preference(candidates) {
            let ready = async {
                let server = self.api_on(&host).await?;
                server.ready().await.map(|()| server)
            };
            match ready.await {
                Ok(server) => return Ok(chosen.insert(server).clone()),
                Err(fault) => faults.push(fault),
            }
        }
        Err(Fault::all(faults).err().unwrap_or_default())
    }

    /// Spares the search for a server, which waits for silent hosts, where this one is known to be ready.
    pub async fn use_api_on(&self, host: &HostName) -> Result<()> {
        let server = self.api_on(host).await?;
        self.api_server.lock().await.get_or_insert(server);
        Ok(())
    }

    /// Sends a request that is safe to repeat, and repeats it on a fresh choice of server if the first falters.
    pub async fn ask(&self, request: impl AsyncFn(&ApiServer) -> Result<Reply>) -> Result<Reply> {
        match request(&self.api().await?).await {
            Ok(reply) if reply.status < 500 => Ok(reply),
            _ => {
                self.api_server.lock().await.take();
                request(&self.api().await?).await
            }
        }
    }

    async fn read(&self, path: &str) -> Result<Reply> {
        let mut pauses = (0..5).map(|power| std::time::Duration::from_millis(200 << power));
        loop {
            let reply = self.ask(async |server| server.get(path).await).await?;
            // For a read, this can only mean that the server is busy.
            match pauses.next().filter(|_| reply.status == 429) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Ok(reply),
            }
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.read(path).await?.object()
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        Ok(all_pages(path, PAGE_ITEMS, async |path| self.read(path).await).await?.unwrap_or_default())
    }

    /// For a collection that may be too large to hold whole.
    pub async fn for_each<T: DeserializeOwned>(&self, path: &str, take: impl FnMut(T)) -> Result<()> {
        each_item(path, PAGE_ITEMS, async |path| self.read(path).await, take).await.map(drop)
    }

    pub async fn dry_run(&self, path: &str, write: Write<'_>) -> Result<Reply> {
        self.ask(async |server| server.dry_run(path, write).await).await
    }
}
