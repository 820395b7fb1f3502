//! Sets up TLS: the server's certificate, and the optional check of client certificates.

use std::fmt::Display;
use std::sync::Arc;
use std::{fs, io};

use axum_server::accept::Accept;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use futures::future::{BoxFuture, TryFutureExt};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tracing::{debug, warn};
use visor::{Environment, Runtime};
use visor_config::ServerTls;

use super::ListenError;
use super::setting::{mistake, resolve};

/// Performs the TLS handshake and logs why one failed, because TLS tells the client almost nothing.
#[derive(Clone)]
pub(super) struct LoggingAcceptor(RustlsAcceptor);

impl<S: Send + 'static> Accept<TcpStream, S> for LoggingAcceptor {
    type Stream = <RustlsAcceptor as Accept<TcpStream, S>>::Stream;
    type Service = <RustlsAcceptor as Accept<TcpStream, S>>::Service;
    type Future = BoxFuture<'static, io::Result<(Self::Stream, Self::Service)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        let peer = stream.peer_addr().map_or_else(|_| "a client".to_owned(), |peer| peer.to_string());
        Box::pin(self.0.accept(stream, service).inspect_err(move |error| match error.kind() {
            io::ErrorKind::InvalidData => warn!("the TLS handshake with {peer} failed: {}", explain(error)),
            // A handshake that just breaks off is usually a health probe, so it draws no warning.
            _ => debug!("the TLS handshake with {peer} broke off: {error}"),
        }))
    }
}

/// Returns the message of a TLS error, with advice if the cause is an X.509 v1 certificate. The message
/// is searched because rustls has no error variant for that case.
fn explain(error: &dyn Display) -> String {
    let message = error.to_string();
    if !message.contains("UnsupportedCertVersion") {
        return message;
    }
    "the certificate is not X.509 v3; issue it with an extension, such as `basicConstraints=CA:FALSE`".into()
}

/// True if clients must present a certificate.
pub(super) fn checks_clients(tls: &ServerTls) -> bool {
    tls.is_on() && tls.ca.is_some() && tls.reject_unauthorized != Some(false)
}

pub(super) fn load(tls: &ServerTls, runtime: &Runtime) -> Result<LoggingAcceptor, ListenError> {
    let Runtime { env, redactor, .. } = runtime;
    let chain = certificates("tls.cert", tls.cert.as_deref(), env)?;
    let key = pem("tls.key", tls.key.as_deref(), env)?;
    redactor.add(&key);
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| mistake("tls.key", "holds no private key; it must be PEM, without a passphrase"))?;
    if tls.ca.is_none() && tls.reject_unauthorized == Some(true) {
        warn!("`http_server.tls.rejectUnauthorized` has no effect without `ca`");
    }
    let clients = if checks_clients(tls) {
        verifier(certificates("tls.ca", tls.ca.as_deref(), env)?)?
    } else {
        WebPkiClientVerifier::no_client_auth()
    };
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|error| mistake("tls", error))?
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, key)
        .map_err(|error| mistake("tls.key", format!("cannot be used with `cert`: {}", explain(&error))))?;
    Ok(LoggingAcceptor(RustlsAcceptor::new(RustlsConfig::from_config(Arc::new(config)))))
}

fn verifier(authorities: Vec<CertificateDer<'static>>) -> Result<Arc<dyn ClientCertVerifier>, ListenError> {
    let unusable = |error: &dyn Display| mistake("tls.ca", format_args!("cannot be used: {error}"));
    let mut roots = RootCertStore::empty();
    for authority in authorities {
        roots.add(authority).map_err(|error| unusable(&error))?;
    }
    let provider = aws_lc_rs::default_provider().into();
    WebPkiClientVerifier::builder_with_provider(roots.into(), provider)
        .build()
        .map_err(|error| unusable(&error))
}

fn certificates(
    key: &str,
    written: Option<&str>,
    env: &Environment,
) -> Result<Vec<CertificateDer<'static>>, ListenError> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(pem(key, written, env)?.as_bytes()).collect();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| mistake(key, "holds no certificate in PEM"))
}

/// Returns the PEM text of a setting, which holds either that text or the path of a file.
fn pem(key: &str, written: Option<&str>, env: &Environment) -> Result<String, ListenError> {
    let value = resolve(key, written, env)?;
    let text = if value.contains("-----BEGIN") {
        // PEM in an environment variable often has `\n` in place of its line breaks.
        value.replace("\\n", "\n")
    } else {
        // The error leaves the value out, because it may be a private key in another encoding.
        let unreadable =
            |error| mistake(key, format_args!("is neither PEM text nor a readable file: {error}"));
        visor_host::text(&fs::read(&value).map_err(unreadable)?)
    };
    Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}
