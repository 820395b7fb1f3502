//! A small shell process that kills Visor's remaining children if Visor itself is killed.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::OnceLock;

use rustix::process::Pid;

use crate::SHELL;

/// The watchdog reads lines `+ ID` and `- ID`, which list the running process groups. Its input closes when
/// Visor ends for any reason, and it then kills the listed groups. It ignores signals, because service
/// managers send them to all of Visor's processes.
///
/// Programs such as `timeout` create a group of their own. Where `/proc` exists, those are killed too.
const SCRIPT: &str = r#"trap '' HUP INT TERM
live=' '
while read -r change id; do
  case $change$live in
    +*) live="$live$id " ;;
    -*" $id "*) live="${live%% $id *} ${live#* $id }" ;;
  esac
done
end() {
  for list in /proc/"$1"/task/*/children; do
    children=
    read -r children < "$list"
    for child in $children; do end "$child"; done
  done
  kill -s KILL -- "-$1"
}
for id in $live; do end "$id"; done"#;

static INPUT: OnceLock<ChildStdin> = OnceLock::new();

pub(crate) fn start() -> io::Result<()> {
    if INPUT.get().is_some() {
        return Ok(());
    }
    let unstarted = |cause| {
        io::Error::other(format!(
            "{SHELL}, which ends programs if Visor is killed, cannot be started: {cause}"
        ))
    };
    let input = command().spawn().map_err(unstarted)?.stdin.ok_or(io::ErrorKind::BrokenPipe)?;
    // If two threads each started a watchdog, the second one's input is closed here, which ends it.
    let _ = INPUT.set(input);
    Ok(())
}

pub(super) fn watch(group: Pid) {
    tell(INPUT.get(), '+', group);
}

pub(super) fn forget(group: Pid) {
    tell(INPUT.get(), '-', group);
}

fn command() -> Command {
    let mut command = Command::new(SHELL);
    // The command line does not name Visor, so the watchdog survives when Visor is killed by name.
    command.args(["-c", SCRIPT, "watchdog"]).env_clear().current_dir("/").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn tell(input: Option<&ChildStdin>, change: char, group: Pid) {
    if let Some(mut input) = input {
        // A short write to a pipe is atomic, so no lock is needed. If someone has killed the watchdog, the
        // write fails and steps carry on.
        let _ = input.write_all(format!("{change} {}\n", group.as_raw_nonzero()).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_groups_that_are_still_listed_are_killed() {
        let mut watchdog = command().spawn().unwrap();
        let reader = || Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        let children = [(); 5].map(|()| reader());
        for (change, at) in [('+', 0), ('+', 1), ('+', 2), ('+', 3), ('-', 2), ('-', 0), ('-', 4)] {
            tell(watchdog.stdin.as_ref(), change, Pid::from_child(&children[at]));
        }
        // Waiting closes a child's input.
        watchdog.wait().unwrap();
        assert_eq!(
            children.map(|mut child| child.wait().unwrap().success()),
            [true, false, true, false, true]
        );
    }
}
