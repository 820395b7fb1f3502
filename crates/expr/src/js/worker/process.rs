//! Runs a worker as a process of its own, whose memory can be limited and which can be killed.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Resource, Rlimit, setrlimit};

use super::{STACK_SIZE, spawn};

/// Serves as a JavaScript worker. Call it from the program given to `Evaluator::with_worker`, and exit when
/// it returns. Standard output is a socket that carries messages both ways. Standard input carries nothing,
/// and closes when the parent ends, so the worker then ends even during an endless loop.
pub fn run_worker() -> io::Result<()> {
    let socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    if socket.peer_addr().is_err() {
        return Err(io::Error::other("the JavaScript worker can only be started by Visor itself"));
    }
    serve_until_orphaned(socket)
}

pub(crate) fn serve_until_orphaned(socket: UnixStream) -> io::Result<()> {
    spawn(socket)?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// Limits the process to `memory` bytes of address space beyond what it already uses.
pub(super) fn limit_memory(memory: usize) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:"));
    let kilobytes = size.and_then(|size| size.trim_end_matches("kB").trim().parse::<usize>().ok());
    let in_use = kilobytes.map_or(2 * STACK_SIZE, |kilobytes| kilobytes * 1024);
    for (resource, bytes) in [(Resource::Core, 0), (Resource::As, in_use.saturating_add(memory) as u64)] {
        // This fails harmlessly if a stricter limit is in force, and on macOS, which has no such limit.
        let _ = setrlimit(resource, Rlimit { current: Some(bytes), maximum: Some(bytes) });
    }
}
