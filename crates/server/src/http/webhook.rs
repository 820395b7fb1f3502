//! Handles a webhook request: checks it, reads its body, stores it in the queue and replies.

use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::header::EXPECT;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};
use tracing::{debug, info};

use super::HandlerState;
use super::auth::{self, Signature};
use super::body::{self, ReceivedBody};
use super::rejection::HttpRejection;
use crate::queue::{Accepted, QueueRefusal, Webhook};

const KEY_HEADERS: [&str; 2] = ["idempotency-key", "x-github-delivery"];

pub(super) async fn receive(State(state): State<Arc<HandlerState>>, request: Request) -> Response {
    let started = Instant::now();
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    let endpoint = state.paths.get(&*percent_decode_str(path).decode_utf8_lossy());
    let declared = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
    let mut body = body.into_data_stream();

    let admitted = admit(&state, &head, declared, endpoint.is_some());
    // With `Expect: 100-continue`, the sender holds the body back until we read it. If the request is
    // already refused, the body must not be read, even to discard it.
    let is_withheld = admitted.is_err() && head.headers.contains_key(EXPECT);
    let delivery = async {
        let received = state.bodies.read(&mut body, declared, admitted?).await?;
        store(&state, endpoint.ok_or(HttpRejection::UnknownPath)?, &head.headers, received).await
    };
    let response = match delivery.await {
        Ok(Accepted { id, repeated }) => {
            debug!("{path}: {} run {id}", if repeated { "a repeat of" } else { "queued" });
            let mut reply = json!({"status": "success", "endpoint": endpoint, "id": id});
            if repeated {
                reply["repeated"] = true.into();
            }
            Json(reply).into_response()
        }
        Err(rejection) => {
            info!("refused {} {path:.200}: {rejection}", head.method);
            if !is_withheld && !matches!(rejection, HttpRejection::TooSlow { .. }) {
                body::discard(body);
            }
            rejection.into_response()
        }
    };
    state.metrics.count(endpoint.map_or("", String::as_str), response.status(), started.elapsed());
    response
}

/// Makes the checks that need no body. The path is checked last, so that only a sender with valid
/// credentials learns which paths exist.
fn admit(
    state: &HandlerState,
    head: &Parts,
    declared: Option<usize>,
    is_known: bool,
) -> Result<Option<Signature>, HttpRejection> {
    if head.method != Method::POST {
        return Err(HttpRejection::Method);
    }
    state.bodies.check_size(declared.unwrap_or(0))?;
    match state.auth.admit_sender(&head.headers)? {
        None if !is_known => Err(HttpRejection::UnknownPath),
        signature => Ok(signature),
    }
}

async fn store(
    state: &HandlerState,
    endpoint: &str,
    headers: &HeaderMap,
    received: ReceivedBody,
) -> Result<Accepted, HttpRejection> {
    let headers = without_credentials(headers);
    let key = KEY_HEADERS.iter().find_map(|name| headers.get(*name)?.as_str().filter(|key| !key.is_empty()));
    let key = key.map(str::to_owned);
    let ReceivedBody { bytes, memory } = received;
    let webhook = Webhook { endpoint: endpoint.to_owned(), headers, body: bytes, key };
    let inbox = state.inbox.clone();
    // A separate task keeps the body's memory reserved until it is stored, even if the sender hangs up.
    let stored = tokio::spawn(async move {
        let _memory = memory;
        inbox.accept(webhook).await
    });
    Ok(stored.await.unwrap_or(Err(QueueRefusal::Unavailable))?)
}

fn without_credentials(headers: &HeaderMap) -> Map<String, Value> {
    let joined = |name| {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(", ")
    };
    let names = headers.keys().filter(|name| !auth::is_credential(name.as_str()));
    names.map(|name| (name.to_string(), joined(name).into())).collect()
}
