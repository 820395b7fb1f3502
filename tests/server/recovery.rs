//! `visor serve` loses no run in a crash, a database outage, a shutdown or an upgrade.

mod crashes;
mod drain;
mod outage;
mod schedules;
mod storage;

use std::fs;

use serde_json::Value;
use visor_testkit::Database;

use crate::support::Project;
use crate::support::server::Server;

/// A configuration whose runs trace their body and process id, and then wait until [`open_gate`] is called.
const GATED: &str = r#"
workspace: {enabled: false}
steps:
  gate: {type: http_input, endpoint: /gate}
  wait:
    type: command
    depends_on: gate
    timeout: 600000
    exec: |
      echo "{{ outputs.gate.data }} $$" >> "$TRACE"
      while [ -e "$TRACE" ] && [ ! -e "$TRACE.open" ]; do sleep 0.1; done
"#;

fn sqlite(project: &Project) -> Database {
    Database::sqlite(&project.scratch(""))
}

fn serve(project: &Project, database: &Database) -> Server {
    Server::start(project, &["--database", &database.url], &[])
}

fn open_gate(project: &Project) {
    fs::write(project.scratch("trace.open"), "").unwrap();
}

/// The status and the number of attempts of a run, once it has ended.
#[track_caller]
fn ending(server: &Server, id: &str) -> (String, u64) {
    let run: Value = server.finished(id, &[]);
    (run["status"].as_str().unwrap().to_owned(), run["attempts"].as_u64().unwrap())
}
