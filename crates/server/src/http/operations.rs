//! The routes for operators: `/healthz`, `/metrics` and `/runs/ID`.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use tracing::warn;

use super::HandlerState;
use super::rejection::HttpRejection;
use crate::queue::{QueueRefusal, RunRecord, StoreError};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Answers `/healthz` without authentication: probes have no credentials, and the reply reveals only
/// whether the database is up.
pub(super) async fn health(State(state): State<Arc<HandlerState>>) -> Result<Json<Value>, HttpRejection> {
    state.store.check().await.map_err(unavailable)?;
    Ok(Json(json!({"status": "ok"})))
}

pub(super) async fn metrics(
    State(state): State<Arc<HandlerState>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, HttpRejection> {
    state.auth.admit_reader(&headers)?;
    let counts = state.store.counts().await.map_err(unavailable).ok();
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], state.metrics.render(counts)))
}

pub(super) async fn run(
    State(state): State<Arc<HandlerState>>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Json<RunRecord>, HttpRejection> {
    state.auth.admit_reader(&headers)?;
    state.store.run(&id).await.map_err(unavailable)?.map(Json).ok_or(HttpRejection::UnknownRun)
}

/// Logs a database error and leaves it out of the reply, because it may name the database's host and user.
fn unavailable(error: StoreError) -> HttpRejection {
    warn!("cannot read the database: {error}");
    QueueRefusal::Unavailable.into()
}
