//! Verified TLS through an SSH tunnel.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::host::Host;
use crate::formats::certificate::Credentials;
use crate::layout::paths::KUBERNETES_DIR;
use crate::model::fault::{Fault, FaultKind, Result};

const DIAL_DEADLINE: std::time::Duration = std::time::Duration::from_secs(60);

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but SSH uses it too, and one provider is enough")]
pub(super) fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Connects from `via` to a server, whose certificate must hold `name`.
#[derive(Clone)]
pub struct Dialer {
    pub via: Arc<Host>,
    pub address: String,
    pub port: u16,
    name: ServerName<'static>,
    config: Arc<rustls::ClientConfig>,
}

impl Dialer {
    pub fn new(
        via: Arc<Host>,
        (address, port): (&str, u16),
        name: &str,
        credentials: &Credentials,
        protocol: &str,
    ) -> Result<Self> {
        Self::with(via, (address, port), name, &credentials.ca, Some(credentials), protocol)
    }

    /// For HTTP/1.1, with no certificate of our own.
    pub fn anonymous(via: Arc<Host>, to: (&str, u16), name: &str, ca: &str) -> Result<Self> {
        Self::with(via, to, name, ca, None, "http/1.1")
    }

    fn with(
        via: Arc<Host>,
        (address, port): (&str, u16),
        name: &str,
        ca: &str,
        own: Option<&Credentials>,
        protocol: &str,
    ) -> Result<Self> {
        let bad = |error: &dyn std::fmt::Display| {
            Fault::new(format!("{}: its certificates cannot be used: {error}", via.name))
                .hint(format!("check the files under {KUBERNETES_DIR}"))
        };
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca.as_bytes()).flatten());
        let chain =
            own.iter().flat_map(|own| CertificateDer::pem_slice_iter(own.certificate.as_bytes())).flatten().collect();
        let key = own
            .map(|own| PrivateKeyDer::from_pem_slice(own.key.as_bytes()))
            .transpose()
            .map_err(|error| bad(&error))?;
        let provider = Arc::new(crypto_provider());
        let mut config = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map(|builder| builder.with_root_certificates(roots))
            .and_then(|builder| match key {
                Some(key) => builder.with_client_auth_cert(chain, key),
                None => Ok(builder.with_no_client_auth()),
            })
            .map_err(|error| bad(&error))?;
        config.alpn_protocols = vec![protocol.into()];
        // A resumed session would hide which server is behind a load balancer.
        config.resumption = rustls::client::Resumption::disabled();
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| Fault::new(format!("`{name}` is not a host name or an address")))?;
        Ok(Self { via, address: address.to_owned(), port, name, config: Arc::new(config) })
    }

    pub async fn dial(&self) -> Result<Tunnel> {
        let stream = self.via.tunnel(&self.address, self.port).await?;
        let secured = tokio_rustls::TlsConnector::from(self.config.clone()).connect(self.name.clone(), stream).await;
        secured
            .map(Tunnel)
            .map_err(|error| Fault::new(format!("TLS to {}:{} failed: {error}", self.address, self.port)))
    }
}

impl tower::Service<http::Uri> for Dialer {
    type Response = TokioIo<Tunnel>;
    type Error = Fault;
    type Future = BoxFuture<'static, Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: http::Uri) -> Self::Future {
        let dialer = self.clone();
        // A client stops polling a dial that nobody waits for. Left half-way, it would hold the host's link for good.
        let dialling = tokio::spawn(async move {
            let late = |_| Fault::new(format!("no answer in {} s", DIAL_DEADLINE.as_secs()));
            tokio::time::timeout(DIAL_DEADLINE, dialer.dial()).await.map_err(late)?
        });
        Box::pin(async move { dialling.await.map_err(|error| Fault::new(error.to_string()))?.map(TokioIo::new) })
    }
}

pub struct Tunnel(tokio_rustls::client::TlsStream<russh::ChannelStream<russh::client::Msg>>);

impl Tunnel {
    pub fn server_certificate(&self) -> Option<Vec<u8>> {
        Some(self.0.get_ref().1.peer_certificates()?.first()?.to_vec())
    }
}

impl Connection for Tunnel {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl AsyncRead for Tunnel {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Tunnel {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

/// The innermost cause of a client library's error, which is where the useful words are.
/// A lost link keeps its kind, or a wait would take it for a server that is not ready yet.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> Fault {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let lost = root.downcast_ref::<Fault>().filter(|fault| fault.kind == FaultKind::LinkLost);
    lost.cloned().unwrap_or_else(|| Fault::new(root.to_string()))
}
