//! The Prometheus metrics that `/metrics` serves.

use std::collections::HashMap;
use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use strum::VariantArray;

use crate::queue::RunStatus;

pub(super) struct Metrics {
    webhooks: Family<[(&'static str, String); 2], Counter>,
    durations: Histogram,
}

impl Metrics {
    pub(super) fn new() -> Self {
        Self { webhooks: Family::default(), durations: Histogram::new(exponential_buckets(0.001, 4.0, 8)) }
    }

    /// Records an answered webhook. `endpoint` must be empty for an unknown path, so that senders cannot
    /// create any number of time series.
    pub(super) fn count(&self, endpoint: &str, status: StatusCode, took: Duration) {
        let labels = [("endpoint", endpoint.to_owned()), ("code", status.as_str().to_owned())];
        self.webhooks.get_or_create(&labels).inc();
        self.durations.observe(took.as_secs_f64());
    }

    /// Returns the metrics as text. `counts` is `None` when the database is down.
    pub(super) fn render(&self, counts: Option<HashMap<RunStatus, i64>>) -> String {
        let mut registry = Registry::with_prefix("visor");
        registry.register("webhooks", "Webhook requests that this process answered", self.webhooks.clone());
        registry.register("webhook_duration_seconds", "Time to answer a webhook", self.durations.clone());
        let is_up = ConstGauge::new(i64::from(counts.is_some()));
        registry.register("database_up", "Whether the database answers", is_up);
        if let Some(counts) = counts {
            let runs = Family::<_, Gauge>::default();
            for status in RunStatus::VARIANTS {
                let count = counts.get(status).copied().unwrap_or(0);
                runs.get_or_create(&[("status", status.to_string())]).set(count);
            }
            registry.register("runs", "Runs in the database", runs);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = encode(&mut text, &registry);
        text
    }
}
