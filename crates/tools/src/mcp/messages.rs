//! Parses the lines or events that a server sends as JSON-RPC messages, and records those that are not.

use std::future::ready;
use std::sync::{Arc, OnceLock};

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use rmcp::model::ServerJsonRpcMessage;
use visor_host::OUTPUT_LIMIT;

use super::fault::ServerFault;

/// The most consecutive lines that are not messages. Some are tolerated, as servers log to standard output.
const MAX_STRAY_LINES: usize = 10_000;

/// What went wrong in a server's stream.
#[derive(Default)]
pub(super) struct StreamProblems {
    /// The fault that ended the stream.
    pub fault: OnceLock<ServerFault>,
    /// The first line or event that was not a JSON-RPC message.
    pub first_stray: OnceLock<String>,
}

/// Returns the messages among `texts`. The stream ends at the first fault, which is recorded in `problems`.
pub(super) fn read(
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
