//! Ends a child process together with every process that it started.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
#[cfg(unix)]
pub(crate) mod watchdog;

pub(crate) use system::{ProcessGroup, exit_code};
