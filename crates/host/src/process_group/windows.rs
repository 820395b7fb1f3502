//! On Windows, a child and its descendants form a job object, whose processes end when it is closed.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};
use win32job::{ExtendedLimitInfo, Job};

/// The job object of a child and its descendants. Dropping it kills those that still run.
pub(crate) struct ProcessGroup(Job);

impl ProcessGroup {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let child = command.kill_on_drop(true).spawn()?;
        if let Some(handle) = child.raw_handle() {
            // Windows refuses this if the child has already ended, which is harmless.
            let _ = job.assign_process(handle as isize);
        }
        Ok((child, Self(job)))
    }

    /// Kills the group and waits for its leader. Windows has no signal that asks a process to end.
    pub(crate) async fn terminate(self, leader: &mut Child) {
        drop(self.0);
        // The only expected error is that closing the job has already killed the leader.
        let _ = leader.kill().await;
    }
}

/// On Windows every process ends with a code.
pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}
