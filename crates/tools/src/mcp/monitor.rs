//! Watches an MCP server, so that the message for a failed request can say what the server did.

use std::future::ready;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use rmcp::model::ServerJsonRpcMessage;
use visor_engine::Failure;
use visor_host::{OUTPUT_LIMIT, Redactor, ServerProcess};

use super::failure;
use super::fault::{ServerFault, timed_out};
use crate::shell::tail;

/// How long a server's process may take to exit after its streams have closed.
const EXIT_DELAY: Duration = Duration::from_millis(500);
/// The most lines in a row that are not JSON-RPC. Some are tolerated, as servers log to standard output.
const MAX_STRAY_LINES: usize = 10_000;

#[derive(Default)]
pub(super) struct ServerMonitor {
    /// The server's name for error messages.
    pub label: String,
    /// The server's process, if Visor started it.
    pub process: OnceLock<ServerProcess>,
    pub problems: Arc<StreamProblems>,
    /// Masks the parts of the server's URL, headers and variables that may be credentials.
    pub secrets: Redactor,
}

impl ServerMonitor {
    /// Waits at most `limit` for `work`. A failure quotes the server's non-MCP output and standard error.
    pub(super) async fn wait_for<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, ServerFault>>,
    ) -> Result<T, Failure> {
        let mut failure = match tokio::time::timeout(limit, work).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(reported)) => {
                // A fault in the stream, or the process's exit, explains more than the request's own error.
                let exit = self.exit_code().await.map(ServerFault::Exited);
                self.failure(&self.problems.fault.get().or(exit.as_ref()).unwrap_or(&reported).to_string())
            }
            Err(_) => timed_out(&self.label, limit),
        };
        let stray = self.problems.first_stray.get().cloned().unwrap_or_default();
        let stderr = self.process.get().map(ServerProcess::stderr).unwrap_or_default();
        for (lead, text) in [("It sent this, which is not MCP", stray), ("Its standard error ends", stderr)] {
            if !text.trim().is_empty() {
                failure.message += &format!("\n{lead}: {}", tail(self.secrets.mask(&text).trim()));
            }
        }
        Err(failure)
    }

    /// Makes a failure whose message is the server's label followed by `problem`, masked and shortened.
    pub(super) fn failure(&self, problem: &str) -> Failure {
        const MAX_BYTES: usize = 1000;
        let problem = self.secrets.mask(problem);
        // The text is cut between words, because half a secret would escape masking.
        let kept = match problem.floor_char_boundary(MAX_BYTES) {
            end if end < problem.len() => problem[..end].trim_end_matches(|c: char| !c.is_whitespace()),
            _ => &problem,
        };
        failure(format!("{} {kept}", self.label))
    }

    async fn exit_code(&self) -> Option<i32> {
        self.process.get()?.exit_code(EXIT_DELAY).await
    }

    /// Stops the server's process, unless it has exited by itself because its input was closed.
    pub(super) async fn stop_process(&self) {
        if let (None, Some(process)) = (self.exit_code().await, self.process.get()) {
            process.stop().await;
        }
    }
}

#[derive(Default)]
pub(super) struct StreamProblems {
    /// The fault that ended the stream.
    pub fault: OnceLock<ServerFault>,
    /// The first line or event that was not a JSON-RPC message.
    pub first_stray: OnceLock<String>,
}

/// Parses `texts` as JSON-RPC messages. The stream ends at the first fault, which is recorded in `problems`.
pub(super) fn read_messages(
    texts: impl Stream<Item = Result<String, ServerFault>> + Send + 'static,
    problems: Arc<StreamProblems>,
) -> BoxStream<'static, ServerJsonRpcMessage> {
    let parser = MessageParser { problems, ..MessageParser::default() };
    let messages = texts.scan(parser, |parser, text| {
        let message = text.and_then(|text| parser.parse(text));
        ready(message.map_err(|fault| _ = parser.problems.fault.set(fault)).ok())
    });
    messages.filter_map(ready).boxed()
}

#[derive(Default)]
struct MessageParser {
    problems: Arc<StreamProblems>,
    stray_lines: usize,
    stray_bytes: usize,
}

impl MessageParser {
    fn parse(&mut self, text: String) -> Result<Option<ServerJsonRpcMessage>, ServerFault> {
        if let Ok(message) = serde_json::from_str(&text) {
            self.stray_lines = 0;
            self.stray_bytes = 0;
            return Ok(Some(message));
        }
        self.stray_lines += 1;
        self.stray_bytes += text.len();
        if !text.trim().is_empty() {
            self.problems.first_stray.get_or_init(|| text);
        }
        if self.stray_lines > MAX_STRAY_LINES {
            return Err(ServerFault::TooManyStrayLines(MAX_STRAY_LINES));
        }
        if self.stray_bytes > OUTPUT_LIMIT { Err(ServerFault::TooMuchOutput) } else { Ok(None) }
    }
}
