//! `visor serve` and `visor runs`, against the real server.

mod auth;
mod deliveries;
mod operations;
mod recovery;
mod refusals;
mod tls;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::Project;
use crate::support::server::Server;

/// Steps that append the `name` field of each delivery to `/hook` to `$TRACE`.
const TRACING_STEPS: &str = r#"
  hook: {type: http_input, endpoint: /hook}
  note: {type: command, depends_on: [hook], exec: "printf '%s\\n' '{{ outputs.hook.name }}' >> $TRACE"}"#;

/// Steps that trace `began`, wait until the file `trace.go` exists or the project is deleted, and trace
/// `ended`.
const WAITING_STEPS: &str = r#"
  hook: {type: http_input, endpoint: /hook}
  wait:
    type: command
    depends_on: [hook]
    exec: echo began >> $TRACE; while [ -e $TRACE -a ! -e $TRACE.go ]; do sleep 0.02; done; echo ended >> $TRACE"#;

/// Creates a project with `steps`, and with `server` as the keys of `http_server` in YAML's flow style.
fn project(server: &str, steps: &str) -> Project {
    Project::with_config(&format!(
        "workspace: {{enabled: false}}\nhttp_server: {{{server}}}\nsteps:{steps}\n"
    ))
}

/// Returns how many runs the server has stored.
fn stored_runs(project: &Project) -> usize {
    project.visor(&["runs", "-o", "json", "--limit", "1000"]).run().exits(0).json().as_array().unwrap().len()
}

/// Opens a connection and sends the head of a delivery to `/hook`, with one more `header`.
fn begin_delivery(server: &Server, header: &str) -> TcpStream {
    let mut connection = TcpStream::connect(server.address()).unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    write!(connection, "POST /hook HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n").unwrap();
    connection
}

/// Reads the status of the next reply on the connection, and discards whatever else has arrived.
fn status_on(connection: &TcpStream) -> u16 {
    let line = BufReader::new(connection).lines().next().unwrap().unwrap();
    line.split(' ').nth(1).unwrap().parse().unwrap()
}
