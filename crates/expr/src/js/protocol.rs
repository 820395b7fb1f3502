//! The messages between the parent process and a worker. Each is one line of JSON.
//!
//! The parent sends a [`Setup`], and then one [`WorkerTask`] at a time. During a task the worker may send
//! [`DataRequest`]s, and gets a [`ParentReply`] to each. It ends the task with [`WorkerMessage::Done`].

use std::io::{self, BufRead, BufReader, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::socket::Socket;
use crate::ExprError;

/// The protocol's version is checked, since an SDK user may name another Visor release as the worker.
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub version: u32,
    /// How many bytes a worker process may allocate. It is `None` for a thread, which cannot be limited.
    pub memory: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub enum WorkerTask {
    Evaluate(String),
    Check(String),
}

#[derive(Serialize, Deserialize)]
pub enum WorkerMessage {
    Ask(DataRequest),
    Done(Result<SnippetValue, ExprError>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct SnippetValue {
    /// The value as JSON text. If it were embedded as JSON, a value that is nested too deeply would make the
    /// whole message unreadable.
    pub json: Option<String>,
    pub truthy: bool,
}

/// The number by which a worker refers to one of the parent's values. It is valid for one task.
pub type Handle = usize;

#[derive(Serialize, Deserialize)]
pub enum DataRequest {
    Variable(String),
    Member { object: Handle, key: String },
    Members { object: Handle },
    Items { list: Handle, start: usize, count: usize },
    Call { function: Handle, arguments: Vec<String> },
}

#[derive(Serialize, Deserialize)]
pub enum ParentReply {
    Value(WireValue),
    Members(Vec<(String, WireValue)>),
    Items(Vec<WireValue>),
    Throw(String),
}

/// A value as it is sent to the worker. Small values are sent whole, and others as a handle.
#[derive(Clone, Serialize, Deserialize)]
pub enum WireValue {
    Undefined,
    Json(Value),
    Object(Handle),
    List { list: Handle, length: usize },
    Function(Handle),
    Hybrid { text: String, json: Box<WireValue> },
}

/// One end of the connection between the parent and a worker.
pub struct Channel {
    stream: BufReader<Socket>,
    partial_line: Vec<u8>,
}

impl Channel {
    pub fn new(stream: Socket) -> Self {
        Channel { stream: BufReader::new(stream), partial_line: Vec::new() }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.stream.get_mut().write_all(&line)
    }

    /// Reads one message. If the read times out, the next call continues the same message.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.stream.read_until(b'\n', &mut self.partial_line)?;
        let line = std::mem::take(&mut self.partial_line);
        if !line.ends_with(b"\n") {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(serde_json::from_slice(&line)?)
    }
}
