//! Limits on the time, memory and output of an evaluation, and the types that enforce them.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{ExprError, Result};

pub(crate) const MEGABYTE: usize = 1024 * 1024;

/// The CPU time and memory that one evaluation may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ExprLimits {
    /// CPU time for one snippet or one template. The default is 5 s.
    pub cpu_time: Duration,
    /// Bytes of memory for one snippet in a worker process. The default is 512 MB.
    pub memory: usize,
}

impl Default for ExprLimits {
    fn default() -> Self {
        ExprLimits { cpu_time: Duration::from_secs(5), memory: 512 * MEGABYTE }
    }
}

/// Fails if `bytes` exceeds the output limit. `what` names the text in the error message.
pub(crate) fn check_size(bytes: usize, what: &str) -> Result<()> {
    check_size_within(visor_host::OUTPUT_LIMIT, bytes, what)
}

pub(crate) fn check_size_within(limit: usize, bytes: usize, what: &str) -> Result<()> {
    if bytes > limit {
        return Err(ExprError::limit(format!("{what} is larger than the limit of {} MB", limit / MEGABYTE)));
    }
    Ok(())
}

/// A buffer whose writes fail once it would exceed the output limit.
#[derive(Default)]
pub(crate) struct CappedBuffer {
    bytes: Vec<u8>,
    offered: usize,
}

impl CappedBuffer {
    pub fn into_text(self, what: &str) -> Result<String> {
        check_size(self.offered, what)?;
        Ok(String::from_utf8_lossy(&self.bytes).into_owned())
    }
}

impl io::Write for CappedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.offered += bytes.len();
        check_size(self.offered, "the text").map_err(io::Error::other)?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Measures an evaluation's CPU time rather than elapsed time, so that a busy machine does not make it fail.
/// On systems without `/proc` it falls back to elapsed time.
pub(crate) struct CpuMeter {
    limit: Duration,
    stat_file: Option<PathBuf>,
    baseline: Option<Duration>,
    next_reading: Duration,
}

impl CpuMeter {
    /// How often CPU time is read. Most evaluations end before the first reading, and so never pay for one.
    pub const INTERVAL: Duration = Duration::from_millis(20);

    pub fn new(limit: Duration, stat_file: Option<PathBuf>) -> Self {
        CpuMeter { limit, stat_file, baseline: None, next_reading: Self::INTERVAL }
    }

    /// True if the time limit has been reached. `elapsed` is the time since the evaluation started.
    pub fn is_spent(&mut self, elapsed: Duration) -> bool {
        if elapsed < self.next_reading {
            return false;
        }
        self.next_reading = elapsed + Self::INTERVAL;
        match self.read() {
            Some(now) => now.saturating_sub(*self.baseline.get_or_insert(now)) >= self.limit,
            None => elapsed >= self.limit,
        }
    }

    fn read(&self) -> Option<Duration> {
        const TICK: Duration = Duration::from_millis(10);
        let stat = std::fs::read_to_string(self.stat_file.as_ref()?).ok()?;
        // In `/proc/PID/stat`, user and system time are the 12th and 13th fields after the program's name.
        let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
        Some(TICK * times.map(|ticks| ticks.parse::<u32>().ok()).sum::<Option<u32>>()?)
    }
}
