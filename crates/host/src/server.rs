//! A child process that stays running, and that Visor talks to over its standard input and output.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use crate::process::DRAIN;
use crate::process_group::{ProcessGroup, exit_code};

/// How many bytes from the end of the child's standard error are kept for error messages.
const KEPT_BYTES: usize = 16 * 1024;

/// A running child. Dropping it kills the child and everything that it started.
pub struct ServerProcess {
    stop: CancellationToken,
    supervisor: AbortHandle,
    exit: watch::Receiver<Option<i32>>,
    stderr: Arc<Mutex<Vec<u8>>>,
}

impl ServerProcess {
    pub(crate) fn supervise(mut child: Child, group: ProcessGroup) -> Self {
        let pipe = child.stderr.take();
        let (stop, stderr) = (CancellationToken::new(), Arc::default());
        let reader = tokio::spawn(keep_tail(pipe, Arc::clone(&stderr)));
        let (report, exit) = watch::channel(None);
        let stopped = stop.clone();
        let supervisor = tokio::spawn(async move {
            let status = stopped.run_until_cancelled(child.wait()).await;
            match status {
                // The child has exited. Its own children are killed, since they would hold its pipes open.
                Some(_) => drop(group),
                None => group.terminate(&mut child).await,
            }
            // A process that left the group can keep the pipe open for ever.
            let _ = tokio::time::timeout(DRAIN, reader).await;
            report.send_replace(status.and_then(Result::ok).map(exit_code));
        });
        Self { stop, supervisor: supervisor.abort_handle(), exit, stderr }
    }

    /// Waits up to `wait` for the child to exit by itself. Returns its exit code, or `None` if it has not.
    pub async fn exit_code(&self, wait: Duration) -> Option<i32> {
        // After a timeout the exit code is still `None`, which is the right answer.
        let _ = tokio::time::timeout(wait, self.ended()).await;
        *self.exit.borrow()
    }

    /// Returns the last part of what the child has written to standard error.
    pub fn stderr(&self) -> String {
        crate::text(&self.stderr.lock())
    }

    /// Asks the child's process group to end, and kills it after a grace period.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.ended().await;
    }

    async fn ended(&self) {
        let mut exit = self.exit.clone();
        while exit.changed().await.is_ok() {}
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.supervisor.abort();
    }
}

async fn keep_tail(pipe: Option<ChildStderr>, kept: Arc<Mutex<Vec<u8>>>) {
    let Some(mut pipe) = pipe else { return };
    let mut chunk = vec![0; KEPT_BYTES];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        let mut kept = kept.lock();
        kept.extend_from_slice(&chunk[..length]);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }
}
