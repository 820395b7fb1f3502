//! Exports the spans of runs, steps and model requests over OTLP/HTTP.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::bail;
use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;
use visor::Environment;
use visor_host::SPAN_TARGET;

const SERVICE: &str = "visor";
/// The longest that Visor waits at exit for the collector to take the remaining spans.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// Exports spans while it lives. Dropping it sends the remaining spans, and warns if any were lost.
pub struct Telemetry {
    provider: SdkTracerProvider,
    first_problem: Arc<OnceLock<String>>,
}

impl Telemetry {
    /// Starts exporting, if `env` asks for it. It must be called before any other thread is started.
    pub fn start(env: &Environment) -> anyhow::Result<Option<Self>> {
        if env.flag("VISOR_TELEMETRY_ENABLED") != Some(true)
            || env.flag("OTEL_SDK_DISABLED") == Some(true)
            || env.get("OTEL_TRACES_EXPORTER") == Some("none")
        {
            return Ok(None);
        }
        export_otel_variables(env);
        let over_http = opentelemetry_otlp::SpanExporter::builder().with_http();
        let exporter = over_http.with_protocol(protocol(env)?).with_http_client(client(env)?).build()?;
        let first_problem = Arc::<OnceLock<String>>::default();
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(ErrorKeepingExporter { exporter, first_problem: first_problem.clone() })
            .with_resource(resource(env))
            .build();
        Ok(Some(Self { provider, first_problem }))
    }

    /// Returns the layer that exports Visor's spans. Log lines are left out, as they may hold secrets.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        tracing_opentelemetry::layer()
            .with_tracer(self.provider.tracer(SERVICE))
            .with_location(false)
            .with_target(false)
            .with_threads(false)
            .with_tracked_inactivity(false)
            .with_filter(Targets::new().with_target(SPAN_TARGET, Level::INFO))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let unflushed = self.provider.shutdown_with_timeout(FLUSH_TIMEOUT).err();
        let unflushed =
            unflushed.map(|_| format!("the collector did not take them within {FLUSH_TIMEOUT:?}"));
        if let Some(problem) = self.first_problem.get().or(unflushed.as_ref()) {
            tracing::warn!("traces were not delivered: {problem}. Check OTEL_EXPORTER_OTLP_ENDPOINT");
        }
    }
}

/// Copies the `OTEL_*` variables into the process's environment. The OpenTelemetry library reads only
/// that, and would miss those that come from `.env`.
#[expect(unsafe_code, reason = "no other thread exists yet that could read the environment")]
fn export_otel_variables(env: &Environment) {
    for (name, value) in env.iter().filter(|(name, value)| name.starts_with("OTEL_") && !value.contains('\0'))
    {
        unsafe { std::env::set_var(name, value) };
    }
}

/// Builds an HTTP client that follows no redirects. The OpenTelemetry library's default client would send
/// the collector's credentials to wherever a redirect leads.
fn client(env: &Environment) -> reqwest::Result<reqwest::blocking::Client> {
    let variables = ["OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "OTEL_EXPORTER_OTLP_TIMEOUT"];
    let millis = variables.into_iter().find_map(|name| env.non_empty(name)?.parse().ok());
    reqwest::blocking::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(millis.map_or(opentelemetry_otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis))
        .build()
}

fn protocol(env: &Environment) -> anyhow::Result<Protocol> {
    let variables = ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"];
    match variables.into_iter().find_map(|name| Some((name, env.non_empty(name)?))) {
        None | Some((_, "http/protobuf")) => Ok(Protocol::HttpBinary),
        Some((_, "http/json")) => Ok(Protocol::HttpJson),
        Some((name, other)) => bail!("{name} is `{other}`; use http/protobuf or http/json"),
    }
}

fn resource(env: &Environment) -> Resource {
    let is_named = env.non_empty("OTEL_SERVICE_NAME").is_some()
        || env.get("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
    if is_named {
        return Resource::builder().build();
    }
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    Resource::builder().with_service_name(SERVICE).with_attribute(version).build()
}

/// Wraps the exporter to remember its first error, which the library's batching thread would discard.
#[derive(Debug)]
struct ErrorKeepingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    first_problem: Arc<OnceLock<String>>,
}

impl SpanExporter for ErrorKeepingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let exported = self.exporter.export(batch).await;
        exported.inspect_err(|error| _ = self.first_problem.set(error.to_string()))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
