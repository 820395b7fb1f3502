//! The JavaScript worker, which takes tasks from the parent and runs each in a fresh Boa context.

mod dates;
mod failure;
mod helpers;
mod hybrid;
mod imports;
mod json;
#[cfg(unix)]
pub(super) mod process;
mod snippet;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::net::Shutdown;
use std::rc::Rc;
use std::thread::{self, JoinHandle};

use boa_engine::ast::scope::Scope;
use boa_engine::builtins::promise::PromiseState;
use boa_engine::interner::Interner;
use boa_engine::module::IdleModuleLoader;
use boa_engine::parser::Parser;
use boa_engine::{Context, JsError, JsNativeError, JsResult, JsValue, Script, Source};

use self::snippet::WrappedCode;
use super::protocol::{Channel, Setup, SnippetValue, VERSION, WorkerMessage, WorkerTask};
use super::socket::Socket;
use crate::error::Result;
use crate::limits::{MEGABYTE, check_size};

/// The worker's stack is large because Boa's parser uses tens of kilobytes for each level of nesting.
const STACK_SIZE: usize = 128 * MEGABYTE;
const MAX_CALL_DEPTH: usize = 2_000;
const MAX_STACK_VALUES: usize = 1_000_000;
/// A worker that is a thread cannot be killed, so Boa is told to stop a loop after this many iterations.
const MAX_LOOP_ITERATIONS_IN_THREAD: u64 = 5_000_000;
const MAX_CACHED_SNIPPETS: usize = 1024;

/// Serves `socket` on a new thread until the parent closes it.
pub(super) fn spawn(socket: Socket) -> io::Result<JoinHandle<io::Result<()>>> {
    let closer = CloseOnDrop(socket.try_clone()?);
    thread::Builder::new().name("javascript".to_owned()).stack_size(STACK_SIZE).spawn(move || {
        let _closer = closer;
        serve(Channel::new(socket))
    })
}

/// Closes the socket when it is dropped, so the parent learns at once that the thread ended or panicked.
struct CloseOnDrop(Socket);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        // This fails only if the parent has closed the socket first.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

fn serve(mut channel: Channel) -> io::Result<()> {
    let setup: Setup = channel.receive()?;
    if setup.version != VERSION {
        let message = "the JavaScript worker belongs to another release of Visor";
        channel.receive::<serde_json::Value>()?;
        return channel.send(&WorkerMessage::Done(Err(crate::ExprError::worker(message))));
    }
    #[cfg(unix)]
    if let Some(memory) = setup.memory {
        process::limit_memory(memory);
    }
    let channel = Rc::new(RefCell::new(channel));
    let mut snippets = HashMap::new();
    loop {
        // Building a Boa context is most of a small task's cost, so the next one is built before its task
        // arrives. To save time too, the old one is garbage-collected only after the reply is sent.
        let mut context =
            new_context(&channel, &setup).map_err(|error| io::Error::other(error.to_string()))?;
        let code = loop {
            let task = channel.borrow_mut().receive()?;
            match task {
                WorkerTask::Evaluate(code) => break code,
                WorkerTask::Check(code) => channel.borrow_mut().send(&WorkerMessage::Done(check(&code)))?,
            }
        };
        let result = perform(&code, &mut snippets, &mut context);
        channel.borrow_mut().send(&WorkerMessage::Done(result))?;
        drop(context);
        boa_engine::gc::force_collect();
    }
}

fn new_context(channel: &Rc<RefCell<Channel>>, setup: &Setup) -> JsResult<Context> {
    // Boa's default module loader would let `import()` read files.
    let mut context = Context::builder().module_loader(Rc::new(IdleModuleLoader)).build()?;
    let limits = context.runtime_limits_mut();
    limits.set_recursion_limit(MAX_CALL_DEPTH);
    limits.set_stack_size_limit(MAX_STACK_VALUES);
    if setup.memory.is_none() {
        limits.set_loop_iteration_limit(MAX_LOOP_ITERATIONS_IN_THREAD);
    }
    json::install(&mut context)?;
    imports::install(channel.clone(), &mut context)?;
    Ok(context)
}

/// Checks the syntax of `code` as [`perform`] would, without the cost of a Boa context.
fn check(code: &str) -> Result<SnippetValue> {
    let snippet = WrappedCode::new(code)?;
    Parser::new(Source::from_bytes(&snippet.script))
        .parse_script(&Scope::new_global(), &mut Interner::default())
        .map_err(|error| failure::unparsable(&error.into(), &snippet))?;
    Ok(SnippetValue::default())
}

fn perform(
    code: &str,
    snippets: &mut HashMap<String, WrappedCode>,
    context: &mut Context,
) -> Result<SnippetValue> {
    if !snippets.contains_key(code) {
        if snippets.len() >= MAX_CACHED_SNIPPETS {
            snippets.clear();
        }
        snippets.insert(code.to_owned(), WrappedCode::new(code)?);
    }
    let snippet = &snippets[code];
    let script = Script::parse(Source::from_bytes(&snippet.script), None, context)
        .map_err(|error| failure::unparsable(&error, snippet))?;
    let outcome =
        evaluate(&script, code, context).map_err(|error| failure::thrown(error, snippet, context))?;
    check_size(outcome.json.as_ref().map_or(0, String::len), "the snippet's value")?;
    Ok(outcome)
}

fn evaluate(script: &Script, code: &str, context: &mut Context) -> JsResult<SnippetValue> {
    if code.contains("Date") {
        dates::install(context)?;
    }
    let value = script.evaluate(context)?;
    context.run_jobs()?;
    let value = settle(value)?;
    Ok(SnippetValue { json: json::stringify(&value, context)?, truthy: value.to_boolean() })
}

fn settle(value: JsValue) -> JsResult<JsValue> {
    match value.as_promise().map(|promise| promise.state()) {
        None => Ok(value),
        Some(PromiseState::Fulfilled(value)) => Ok(value),
        Some(PromiseState::Rejected(reason)) => Err(JsError::from_opaque(reason)),
        // Boa also leaves a promise pending if a runtime limit is reached after an `await`.
        Some(PromiseState::Pending) => Err(JsNativeError::error()
            .with_message("the snippet's promise never settles, or its calls nest too deeply")
            .into()),
    }
}
