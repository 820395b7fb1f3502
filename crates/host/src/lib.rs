//! Child processes, the environment, secret masking and file sources.

mod binary;
mod dotenv;
mod environment;
mod files;
mod folder;
mod paths;
mod process;
mod process_group;
mod secret_names;
mod secrets;
mod server;
mod url_passwords;
mod user;

pub use binary::{is_binary, printable_text};
pub use dotenv::{Dotenv, dotenv_globs, is_dotenv};
pub use environment::Environment;
pub use files::{FileError, FileSource, MemoryFiles, join_path};
pub use folder::Folder;
pub use paths::{link, path_from_git, path_to_git, real_path, slashed};
pub use process::{Ending, Process, ProcessError, ProcessOutput, SHELL};
pub use secrets::{Masker, Secret};
pub use server::Server;
pub use user::own_id_if_foreign;

/// The most bytes that are accepted from one command, response or file.
pub const OUTPUT_LIMIT: usize = 64 * 1024 * 1024;

/// The `tracing` target of spans. It lies outside `visor`, so that logging does not switch them on.
pub const SPAN_TARGET: &str = "telemetry";

/// Decodes UTF-8, or the encoding that a byte order mark names. Invalid bytes become U+FFFD.
pub fn text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The innermost error, which says what happened. The layers around it name only themselves.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
