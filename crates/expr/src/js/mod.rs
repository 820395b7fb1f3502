//! Runs JavaScript with the Boa engine. Boa cannot stop every endless loop or huge allocation, so snippets
//! run in a worker process that Visor, the parent, can kill. `pool` and `exports` are the parent's side, and
//! `worker` is the worker's.

mod exports;
mod pool;
mod protocol;
mod socket;
#[cfg(test)]
mod tests;
mod worker;

pub(crate) use pool::{Launcher, Pool};
pub(crate) use protocol::{SnippetValue, WorkerTask};
#[cfg(unix)]
pub use worker::process::run_worker;

/// Fails, since Windows has no worker processes.
#[cfg(windows)]
pub fn run_worker() -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
