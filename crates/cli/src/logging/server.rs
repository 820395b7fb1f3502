//! The server's log, as text or JSON. Each line has a time and the id of the run that it belongs to.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};

use clap::ValueEnum;
use serde_json::json;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;
use visor::{Environment, Redactor};

use super::{LogSanitizer, install, level_of_environment, level_of_flags, message, targets};
use crate::telemetry::Telemetry;

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub struct ServerLogFlags {
    /// Use json for one JSON object per line [default: VISOR_LOG_FORMAT, else text]
    #[arg(long, value_enum, ignore_case = true, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// Log everything
    #[arg(long)]
    debug: bool,
    /// Log each delivery, when steps start, and what commands write to standard error
    #[arg(short, long)]
    verbose: bool,
    /// Log only warnings and errors
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn start_for_server(flags: &ServerLogFlags, env: &Environment, redactor: &Redactor) -> Option<Telemetry> {
    let variable = env.non_empty("VISOR_LOG_FORMAT").map(|name| LogFormat::from_str(name, true));
    let format = flags.log_format.or(variable.clone().and_then(Result::ok)).unwrap_or(LogFormat::Text);
    let asked = level_of_flags(flags.debug, flags.verbose, flags.quiet).or_else(|| level_of_environment(env));
    // The span of a run passes the filter at every log level, so that warnings can name their run.
    let filter = targets(asked.unwrap_or(LevelFilter::INFO), asked).or(filter_fn(is_run_span));
    let telemetry =
        install(ServerLog { text: LogSanitizer::new(redactor, env), format }.with_filter(filter), env);
    if matches!(variable, Some(Err(_))) {
        tracing::warn!("VISOR_LOG_FORMAT is ignored: use text or json");
    }
    telemetry
}

fn is_run_span(metadata: &Metadata<'_>) -> bool {
    metadata.is_span() && metadata.name() == "run" && metadata.target().starts_with("visor_server")
}

/// The fields of a run's tracing span by name: `id` and `source`.
type RunFields = HashMap<&'static str, String>;

struct ServerLog {
    text: LogSanitizer,
    format: LogFormat,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for ServerLog {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id).filter(|span| is_run_span(span.metadata())) {
            let mut run = RunFields::new();
            attributes.record(&mut |field: &Field, value: &dyn fmt::Debug| {
                run.insert(field.name(), format!("{value:?}"));
            });
            span.extensions_mut().insert(run);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut spans = context.event_scope(event).into_iter().flatten();
        let run = spans.find_map(|span| span.extensions().get::<RunFields>().cloned());
        let (level, message) = (event.metadata().level(), message(event));
        let mut time = String::new();
        // Writing to a string cannot fail.
        _ = SystemTime.format_time(&mut Writer::new(&mut time));
        let line = match self.format {
            LogFormat::Text => {
                let id = run.as_ref().and_then(|run| run.get("id")).filter(|id| !message.contains(*id));
                let run = id.map(|id| format!("run {id}: ")).unwrap_or_default();
                format!("{time} {level:5} {run}{}\n", self.text.sanitize(&message))
            }
            LogFormat::Json => {
                let (level, message) = (level.as_str().to_lowercase(), self.text.masked(&message));
                let mut record = json!({"time": time, "level": level, "message": message});
                if let Some(run) = run {
                    record["run"] = run.get("id").cloned().into();
                    record["source"] = run.get("source").cloned().into();
                }
                format!("{record}\n")
            }
        };
        // If standard error is closed, there is nowhere to report that.
        _ = io::stderr().write_all(line.as_bytes());
    }
}
