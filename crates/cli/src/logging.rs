//! Writes log lines to standard error, with secrets masked and control sequences removed.

mod server;

use std::fmt;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use indicatif::MultiProgress;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry};
use visor::{Environment, Format, Redactor, STEP_LOG_TARGET};

pub use self::server::{ServerLogFlags, start_for_server};
use crate::args::OutputFlags;
use crate::telemetry::Telemetry;

/// Starts logging, and telemetry if it is enabled. The level comes from the flags, else `VISOR_LOG_LEVEL`.
pub fn start(
    flags: Option<&OutputFlags>,
    env: &Environment,
    redactor: &Redactor,
    bars: &MultiProgress,
) -> Option<Telemetry> {
    let asked = flags.and_then(|flags| level_of_flags(flags.debug, flags.verbose, flags.quiet));
    let asked = asked.or_else(|| level_of_environment(env));
    // With JSON or SARIF output, progress is not logged by default. Steps' own log messages still are.
    let is_for_program =
        flags.is_some_and(|flags| matches!(flags.format, Some(Format::Json | Format::Sarif)));
    let progress = asked.unwrap_or(if is_for_program { LevelFilter::WARN } else { LevelFilter::INFO });
    let lines = TerminalLog { text: LogSanitizer::new(redactor, env), bars: bars.clone() };
    install(lines.with_filter(targets(progress, asked)), env)
}

/// Returns the filter that lets only Visor's own logs through. Those of libraries can contain credentials.
fn targets(progress: LevelFilter, of_steps: Option<LevelFilter>) -> Targets {
    Targets::new()
        .with_target("visor", progress)
        .with_target(STEP_LOG_TARGET, of_steps.unwrap_or(LevelFilter::INFO))
}

fn install(lines: impl Layer<Registry> + Send + Sync, env: &Environment) -> Option<Telemetry> {
    let logger = tracing_subscriber::registry().with(lines);
    let telemetry = Telemetry::start(env);
    match &telemetry {
        Ok(Some(telemetry)) => logger.with(telemetry.layer()).init(),
        _ => logger.init(),
    }
    telemetry.inspect_err(|error| tracing::warn!("telemetry is off: {error}")).ok().flatten()
}

fn level_of_flags(debug: bool, verbose: bool, quiet: bool) -> Option<LevelFilter> {
    let flags = [(debug, LevelFilter::TRACE), (verbose, LevelFilter::DEBUG), (quiet, LevelFilter::WARN)];
    flags.into_iter().find(|(is_set, _)| *is_set).map(|(_, level)| level)
}

fn level_of_environment(env: &Environment) -> Option<LevelFilter> {
    if env.flag("INPUT_DEBUG") == Some(true) {
        return Some(LevelFilter::TRACE);
    }
    match env.non_empty("VISOR_LOG_LEVEL")?.to_lowercase().as_str() {
        "silent" => Some(LevelFilter::OFF),
        "error" => Some(LevelFilter::ERROR),
        "warn" | "quiet" => Some(LevelFilter::WARN),
        "info" => Some(LevelFilter::INFO),
        "verbose" => Some(LevelFilter::DEBUG),
        "debug" => Some(LevelFilter::TRACE),
        _ => None,
    }
}

/// Prints each log event as a line above the progress bars.
struct TerminalLog {
    text: LogSanitizer,
    bars: MultiProgress,
}

impl<S: Subscriber> Layer<S> for TerminalLog {
    fn on_event(&self, event: &Event<'_>, _context: Context<'_, S>) {
        let text = self.text.sanitize(&message(event));
        let label = |colour: AnsiColor, word: &str| {
            let style = colour.on_default().bold();
            format!("{style}{word}:{style:#} {text}")
        };
        let line = match *event.metadata().level() {
            Level::ERROR => label(AnsiColor::Red, "error"),
            Level::WARN => label(AnsiColor::Yellow, "warning"),
            Level::INFO if event.metadata().target() == STEP_LOG_TARGET => text,
            _ => format!("{0}{text}{0:#}", Style::new().dimmed()),
        };
        // If standard error is closed, there is nowhere to report that.
        let _ = self.bars.suspend(|| writeln!(anstream::stderr(), "{line}"));
    }
}

fn message(event: &Event<'_>) -> String {
    let mut message = String::new();
    event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
        let label = if field.name() == "message" { String::new() } else { format!(" {field}=") };
        message += &format!("{label}{value:?}");
    });
    message
}

struct LogSanitizer {
    redactor: Redactor,
    in_actions: bool,
}

impl LogSanitizer {
    fn new(redactor: &Redactor, env: &Environment) -> Self {
        Self { redactor: redactor.clone(), in_actions: env.non_empty("GITHUB_ACTIONS").is_some() }
    }

    /// Returns `message` without colour codes and secrets. Codes go first, as one could split a secret.
    fn masked(&self, message: &str) -> String {
        self.redactor.mask(&anstream::adapter::strip_str(message).to_string()).to_string()
    }

    /// Masks `message`, and escapes whatever a terminal or the Actions runner would take for a command.
    fn sanitize(&self, message: &str) -> String {
        self.masked(message).lines().map(|line| self.escape_line(line)).collect::<Vec<_>>().join("\n  ")
    }

    fn escape_line(&self, line: &str) -> String {
        let line = visor_findings::visible(line);
        if !self.in_actions {
            return line.into();
        }
        let bar = if line.trim_start().starts_with("::") { "| " } else { "" };
        format!("{bar}{}", line.replace("##[", "## ["))
    }
}
