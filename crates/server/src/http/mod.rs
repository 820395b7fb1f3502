//! The HTTP side of the server: takes webhooks, and answers operators.

mod auth;
mod body;
mod metrics;
mod operations;
mod rejection;
mod setting;
mod tls;
mod webhook;

use std::collections::HashSet;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use axum_server::Handle;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use visor::{Config, Runtime};

use crate::queue::{Inbox, RunStore};
use auth::Authenticator;
use body::BodyReader;
use metrics::Metrics;

/// The size of a connection's read buffer, which is also the limit on the size of a request's headers.
const CONNECTION_BUFFER: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("`http_server.{key}` {problem}")]
    Setting { key: String, problem: String },
    #[error("cannot listen on {host} port {port}: {cause}; choose another with --host or --port")]
    Address { host: String, port: u16, cause: io::Error },
}

/// A bound port. Requests are answered once `serve` is called.
pub struct HttpListener {
    socket: TcpListener,
    address: SocketAddr,
    config: Arc<Config>,
    auth: Authenticator,
    tls: Option<tls::LoggingAcceptor>,
}

struct HandlerState {
    auth: Authenticator,
    paths: HashSet<String>,
    bodies: BodyReader,
    inbox: Inbox,
    store: RunStore,
    metrics: Metrics,
}

impl HttpListener {
    /// Reads the credentials and certificates, adds them to the redactor, and opens the port. `host` and
    /// `port` override the configuration's, and port 0 asks for any free one.
    pub fn bind(
        config: Arc<Config>,
        host: Option<&str>,
        port: Option<u16>,
        runtime: &Runtime,
    ) -> Result<Self, ListenError> {
        let settings = &config.http_server;
        let auth = Authenticator::new(&settings.auth, runtime)?;
        let tls = if settings.tls.is_on() { Some(tls::load(&settings.tls, runtime)?) } else { None };
        let is_guarded = !matches!(auth, Authenticator::Open) || tls::checks_clients(&settings.tls);
        let default_host = if is_guarded { "0.0.0.0" } else { "127.0.0.1" };
        let host = host.or(settings.host.as_deref()).unwrap_or(default_host).trim();
        let port = port.unwrap_or(settings.port);
        let refused = |cause| ListenError::Address { host: host.to_owned(), port, cause };
        let socket = TcpListener::bind((host.trim_matches(['[', ']']), port)).map_err(refused)?;
        let address = socket.local_addr().map_err(refused)?;
        if !is_guarded && !address.ip().is_loopback() {
            warn!("anyone who can reach {address} can start runs and read results; set `http_server.auth`");
        }
        Ok(Self { socket, address, config, auth, tls })
    }

    /// Returns the server's URL, with the port that was actually bound.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Answers requests until `stop` is cancelled. Requests under way then get `drain_timeout` to finish.
    pub async fn serve(self, store: &RunStore, stop: &CancellationToken) -> io::Result<()> {
        info!("listening on {}", self.url());
        let settings = &self.config.http_server;
        let app = router(HandlerState {
            auth: self.auth,
            paths: announce_paths(&self.config),
            bodies: BodyReader::new(settings.max_body_mb, settings.body_timeout),
            inbox: Inbox::new(store, settings.max_queued),
            store: store.clone(),
            metrics: Metrics::new(),
        });
        let handle = Handle::new();
        let mut server = axum_server::from_tcp(self.socket)?.http1_only().handle(handle.clone());
        let mut http = server.http_builder().http1();
        http.header_read_timeout(settings.body_timeout).max_buf_size(CONNECTION_BUFFER);
        let answer = async {
            match self.tls {
                Some(tls) => server.acceptor(tls).serve(app.into_make_service()).await,
                None => server.serve(app.into_make_service()).await,
            }
        };
        let close = async {
            stop.cancelled().await;
            handle.graceful_shutdown(Some(settings.drain_timeout));
            Ok(())
        };
        tokio::try_join!(answer, close).map(drop)
    }
}

/// Logs and returns the paths that take webhooks.
fn announce_paths(config: &Config) -> HashSet<String> {
    if !config.has_server() {
        return HashSet::new();
    }
    let announce = |path: &str| {
        let listed = config.http_server.endpoints.iter().find(|endpoint| endpoint.path == path);
        match listed.and_then(|endpoint| endpoint.name.as_ref()) {
            Some(name) => info!("taking webhooks at {path} ({name})"),
            None => info!("taking webhooks at {path}"),
        }
        path.to_owned()
    };
    config.webhook_paths().into_iter().map(announce).collect()
}

/// Webhooks are handled as fallbacks and not as routes, because their paths must match as plain text and
/// may be the same as an operator's route, such as `/healthz`.
fn router(state: HandlerState) -> Router {
    Router::new()
        .route("/healthz", get(operations::health).fallback(webhook::receive))
        .route("/metrics", get(operations::metrics).fallback(webhook::receive))
        .route("/runs/{id}", get(operations::run).fallback(webhook::receive))
        .fallback(webhook::receive)
        .with_state(Arc::new(state))
}
