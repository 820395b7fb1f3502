//! Lines of JSON on standard input and output. `npm/src/channel.ts` is the other end.
//!
//! The first line in is the request, the others are answers to questions, and the end of input cancels.
//! Out go warnings and questions, and last a result or an error.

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

/// Puts the questions of `human-input` steps to the caller's hook.
#[derive(Clone, Default)]
pub struct NodeCaller {
    asked: Arc<AtomicU64>,
    waiting: Arc<Mutex<HashMap<u64, oneshot::Sender<Answer>>>>,
}

impl NodeCaller {
    /// Returns the request, and goes on listening until the input ends, which fires `cancel`.
    pub async fn listen(&self, cancel: &CancellationToken) -> anyhow::Result<String> {
        let (sender, request) = oneshot::channel();
        let (caller, cancel) = (self.clone(), cancel.clone().drop_guard());
        // The runtime would wait for a blocking task of its own at exit.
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
            // The step may have run out of time meanwhile.
            let _ = step.send(answer);
        }
    }
}

#[async_trait]
impl Respondent for NodeCaller {
    async fn answer(&self, inquiry: &Inquiry) -> io::Result<String> {
        let (id, (sender, answer)) = (self.asked.fetch_add(1, Ordering::Relaxed), oneshot::channel());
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
    output::print(io::stdout().lock(), &format!("{message}\n"))
}
