//! Exchanges lines of JSON with the npm package, whose end of the channel is `npm/src/channel.ts`.
//!
//! The first line of standard input is the request, and later lines answer questions. Closing it cancels
//! the call. Standard output carries warnings and questions, and finally one result or error.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Context;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use visor::{CancellationToken, Inquiry, Respondent};

use super::result::{millis, without_nulls};
use crate::output;

#[derive(Deserialize)]
struct Answer {
    id: u64,
    #[serde(default)]
    text: String,
    error: Option<String>,
}

/// Passes the questions of `human-input` steps to the JavaScript caller, and waits for its answers.
#[derive(Clone, Default)]
pub struct NodeCaller {
    next_id: Arc<AtomicU64>,
    waiting: Arc<Mutex<HashMap<u64, oneshot::Sender<Answer>>>>,
}

impl NodeCaller {
    /// Reads the request. A thread then delivers answers, and fires `cancel` when standard input ends.
    pub async fn listen(&self, cancel: &CancellationToken) -> anyhow::Result<String> {
        let (sender, request) = oneshot::channel();
        let (caller, cancel) = (self.clone(), cancel.clone().drop_guard());
        // This is not `spawn_blocking`, because tokio would wait for such a task at exit.
        std::thread::spawn(move || {
            let _cancels_at_the_end = cancel;
            let mut lines = io::stdin().lines().map_while(Result::ok);
            if lines.next().is_some_and(|request| sender.send(request).is_ok()) {
                lines.map_while(|line| serde_json::from_str(&line).ok()).for_each(|it| caller.deliver(it));
            }
        });
        request.await.ok().context("no request came; this command serves the npm package")
    }

    fn deliver(&self, answer: Answer) {
        if let Some(step) = self.waiting.lock().remove(&answer.id) {
            // Sending fails if the step has timed out, and then it needs no answer.
            let _ = step.send(answer);
        }
    }
}

#[async_trait]
impl Respondent for NodeCaller {
    async fn answer(&self, inquiry: &Inquiry) -> io::Result<String> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        self.waiting.lock().insert(id, sender);
        let request = without_nulls(json!({
            "checkId": inquiry.step,
            "prompt": inquiry.prompt,
            "placeholder": inquiry.placeholder,
            "allowEmpty": inquiry.allow_empty,
            "multiline": inquiry.multiline,
            "timeout": inquiry.timeout.map(millis),
            "default": inquiry.default,
        }));
        send(&json!({"type": "question", "id": id, "request": request})).map_err(io::Error::other)?;
        let Answer { text, error, .. } = answer.await.map_err(io::Error::other)?;
        error.map_or(Ok(text), |error| Err(io::Error::other(error)))
    }
}

pub fn send(message: &Value) -> anyhow::Result<()> {
    output::print(&format!("{message}\n"))
}
