//! Turns SIGINT, SIGTERM and SIGHUP into an orderly end of the run.

use std::io;
use std::sync::{Arc, OnceLock};

use visor::CancellationToken;

const HANG_UP: u8 = 1;
const INTERRUPT: u8 = 2;
const TERMINATE: u8 = 15;

/// Cancels the run when a signal arrives, and remembers which signal came first.
pub struct SignalWatcher {
    cancel: CancellationToken,
    received: Arc<OnceLock<u8>>,
}

impl SignalWatcher {
    pub fn new(cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), received: Arc::default() }
    }

    /// Starts to catch signals. Before this call a signal kills the process, so call it once there is
    /// something to clean up.
    pub fn begin(&self) -> io::Result<()> {
        cfg_select! {
            unix => {
                use tokio::signal::unix::{SignalKind, signal};
                for number in [HANG_UP, INTERRUPT, TERMINATE] {
                    let mut stream = signal(SignalKind::from_raw(number.into()))?;
                    self.cancel_on(number, async move { stream.recv().await });
                }
            }
            windows => {
                use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
                let (mut close, mut interrupt, mut end) = (ctrl_close()?, ctrl_c()?, ctrl_break()?);
                self.cancel_on(HANG_UP, async move { close.recv().await });
                self.cancel_on(INTERRUPT, async move { interrupt.recv().await });
                self.cancel_on(TERMINATE, async move { end.recv().await });
            }
        }
        Ok(())
    }

    /// Returns the exit status for the signal that arrived, if any: 128 plus its number, as in shells.
    pub fn status(&self) -> Option<u8> {
        Some(128 + self.received.get()?)
    }

    fn cancel_on(&self, number: u8, signal: impl Future + Send + 'static) {
        let (cancel, received) = (self.cancel.clone(), self.received.clone());
        tokio::spawn(async move {
            signal.await;
            received.get_or_init(|| number);
            cancel.cancel();
        });
    }
}
