//! What happens to unfinished runs when the server gets SIGTERM.

use std::path::Path;

use super::{GATED, ending, open_gate, serve, sqlite};
use crate::support::{Project, wait_until};

#[test]
fn run_that_outlasts_the_drain_is_killed_and_runs_after_the_restart() {
    let project = Project::with_config(&format!("http_server: {{concurrency: 1, drain_timeout: 50}}{GATED}"));
    let database = sqlite(&project);
    let mut server = serve(&project, &database);
    let [first, second] = ["first", "second"].map(|body| server.post("/gate", &[], body).id());

    // Restart more often than a run is allowed to crash, to show that a shutdown does not count as a crash.
    for restarts in 0..7 {
        wait_until(|| project.trace().len() > restarts);
        server.stop();
        let line = &project.trace()[restarts];
        let process = line.strip_prefix("first ").unwrap();
        assert!(!Path::new("/proc").join(process).exists(), "the step outlived the server");
        assert_eq!(database.count("status = 'queued'"), 2);
        server = serve(&project, &database);
    }
    open_gate(&project);
    assert_eq!(ending(&server, &first), ("passed".into(), 8));
    assert_eq!(ending(&server, &second), ("passed".into(), 1));
}
