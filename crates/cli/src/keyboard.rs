//! Answers `human-input` steps from standard input: a person at a terminal, or a pipe.

use std::io::{self, IsTerminal, Read, Write};

use anstyle::Style;
use async_trait::async_trait;
use indicatif::{MultiProgress, ProgressDrawTarget};
use tokio::sync::{Mutex, oneshot};
use visor::{Environment, Inquiry, LONGEST_ANSWER, Respondent};

pub struct Keyboard {
    bars: MultiProgress,
    /// Locked until a question is answered, so that parallel steps ask one after the other.
    input: Mutex<StdinReader>,
}

impl Keyboard {
    /// Returns `None` in CI, where standard input may stay open although nobody will ever answer.
    pub fn attended(env: &Environment, bars: &MultiProgress) -> Option<Self> {
        let in_ci = ["CI", "GITHUB_ACTIONS"].into_iter().any(|name| env.flag(name) == Some(true));
        (!in_ci).then(|| Self { bars: bars.clone(), input: Mutex::default() })
    }
}

#[async_trait]
impl Respondent for Keyboard {
    async fn answer(&self, inquiry: &Inquiry) -> io::Result<String> {
        let mut input = self.input.lock().await;
        if !io::stdin().is_terminal() {
            let to_end = inquiry.multiline || inquiry.is_only_question;
            return Ok(input.read(to_end).await?.unwrap_or_default());
        }
        let mut prompt = ActivePrompt::begin(&self.bars, inquiry)?;
        loop {
            write!(anstream::stderr(), "> ")?;
            let Some(answer) = input.read(inquiry.multiline).await? else { return Ok(String::new()) };
            if !answer.trim().is_empty() || inquiry.allow_empty || inquiry.default.is_some() {
                prompt.is_mid_line = !answer.ends_with('\n');
                return Ok(answer);
            }
            writeln!(anstream::stderr(), "An answer is required.")?;
        }
    }
}

/// A question that is shown on the terminal. The progress bars are hidden until this is dropped.
struct ActivePrompt<'a> {
    bars: &'a MultiProgress,
    is_mid_line: bool,
}

impl<'a> ActivePrompt<'a> {
    fn begin(bars: &'a MultiProgress, inquiry: &Inquiry) -> io::Result<Self> {
        bars.clear()?;
        bars.set_draw_target(ProgressDrawTarget::hidden());
        let prompt = Self { bars, is_mid_line: true };
        let hints = [
            inquiry.placeholder.clone(),
            inquiry.default.as_ref().map(|default| format!("Default: {default}")),
            inquiry.multiline.then(|| "Finish with Ctrl-D on an empty line.".to_owned()),
        ];
        let hints = hints.iter().flatten().map(|hint| (Style::new().dimmed(), hint));
        for (style, text) in std::iter::once((Style::new().bold(), &inquiry.prompt)).chain(hints) {
            for line in text.trim_end().lines() {
                writeln!(anstream::stderr(), "{style}{}{style:#}", visor_findings::visible(line))?;
            }
        }
        Ok(prompt)
    }
}

impl Drop for ActivePrompt<'_> {
    fn drop(&mut self) {
        if self.is_mid_line {
            // If the terminal is closed, there is nowhere to report that.
            let _ = writeln!(anstream::stderr());
        }
        self.bars.set_draw_target(ProgressDrawTarget::stderr());
    }
}

/// Reads standard input on a thread. A read that is cancelled loses no input, and does not delay the exit.
#[derive(Default)]
pub struct StdinReader {
    unread: Vec<u8>,
    pending: Option<oneshot::Receiver<io::Result<Vec<u8>>>>,
}

impl StdinReader {
    /// Returns the next line, or all the remaining input if `to_end` is set, or `None` if nothing remains.
    /// Reading stops early once the text is longer than an answer may be.
    pub async fn read(&mut self, to_end: bool) -> io::Result<Option<String>> {
        let length = loop {
            if !to_end && let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                break end + 1;
            }
            if self.unread.len() > LONGEST_ANSWER || self.read_more().await? == 0 {
                break self.unread.len();
            }
        };
        Ok((length > 0).then(|| visor_host::text(self.unread.drain(..length).as_slice())))
    }

    async fn read_more(&mut self) -> io::Result<usize> {
        let pending = self.pending.get_or_insert_with(|| {
            let (sender, receiver) = oneshot::channel();
            // This is not `spawn_blocking`, because the runtime would wait for such a task at exit.
            std::thread::spawn(move || {
                let mut chunk = [0; 8192];
                sender.send(io::stdin().read(&mut chunk).map(|length| chunk[..length].to_vec()))
            });
            receiver
        });
        let chunk = pending.await;
        self.pending = None;
        let chunk = chunk.map_err(io::Error::other)??;
        self.unread.extend(&chunk);
        Ok(chunk.len())
    }
}
