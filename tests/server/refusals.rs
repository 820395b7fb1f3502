//! Requests that are refused, and run nothing.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use super::{TRACING_STEPS, WAITING_STEPS, begin_delivery, project, status_on, stored_runs};
use crate::support::server::Server;
use crate::support::wait_until;

const MEGABYTE: usize = 1 << 20;
const INPUT_ONLY: &str = "\n  hook: {type: http_input, endpoint: /hook, transform: '{{ webhook.size }}'}";

#[test]
fn only_a_post_to_an_exact_path_is_taken() {
    let project = project("", &format!("{TRACING_STEPS}\n  odd: {{type: http_input, endpoint: /metrics}}"));
    let server = Server::start(&project, &[], &[]);
    assert_eq!(server.get("/hook", &[]).is(405).headers["allow"], "POST");
    for path in ["/", "/hook/", "/Hook", "/hook/more", "/healthz", "/%ff"] {
        assert_eq!(server.post(path, &[], "{}").is(404).json()["error"], "there is no such endpoint");
    }
    assert_eq!(stored_runs(&project), 0);
    server.post("/metrics", &[], "{}").is(200);
}

#[test]
fn a_body_over_the_limit_is_refused_without_waiting_for_it() {
    let project = project("max_body_mb: 1", INPUT_ONLY);
    let server = Server::start(&project, &[], &[]);
    for header in ["Content-Length: 1048577", "Content-Length: 99999999999\r\nExpect: 100-continue"] {
        assert_eq!(status_on(&begin_delivery(&server, header)), 413);
    }
    let mut endless = begin_delivery(&server, "Transfer-Encoding: chunked");
    write!(endless, "{:x}\r\n{}\r\n", MEGABYTE + 1, "x".repeat(MEGABYTE + 1)).unwrap();
    assert_eq!(status_on(&endless), 413);
    // This sender reads nothing until it has written everything.
    let mut eager = begin_delivery(&server, &format!("Content-Length: {}", 20 * MEGABYTE));
    eager.write_all(&vec![b'x'; 20 * MEGABYTE]).unwrap();
    assert_eq!(status_on(&eager), 413);
    assert_eq!(stored_runs(&project), 0);

    let run = server.finished(&server.post("/hook", &[], vec![b'x'; MEGABYTE]).id(), &[]);
    assert_eq!(run["result"]["hook"][0]["output"]["data"], MEGABYTE);
}

#[test]
fn a_request_that_stalls_or_breaks_off_is_dropped() {
    let project = project("body_timeout: 1000", TRACING_STEPS);
    let server = Server::start(&project, &[], &[]);
    let unfinished_heads = ["", "POST /hook HTTP/1.1\r\nHost: local"].map(|start| {
        let mut connection = TcpStream::connect(server.address()).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        connection.write_all(start.as_bytes()).unwrap();
        connection
    });
    let [mut stalled, mut broken] = [(); 2].map(|()| begin_delivery(&server, "Content-Length: 100"));
    stalled.write_all(b"{").unwrap();
    broken.write_all(b"{}").unwrap();
    broken.shutdown(Shutdown::Write).unwrap();
    assert_eq!((status_on(&stalled), status_on(&broken)), (408, 400));
    for mut connection in unfinished_heads {
        assert_eq!(connection.read(&mut [0]).unwrap(), 0, "the connection is closed");
    }
    assert_eq!(stored_runs(&project), 0);
}

#[test]
fn a_full_queue_says_when_to_come_back() {
    let project = project("max_queued: 1, concurrency: 1", WAITING_STEPS);
    let server = Server::start(&project, &[], &[]);
    server.post("/hook", &[], "{}").is(200);
    wait_until(|| project.trace() == ["began"]);
    let waiting = server.post("/hook", &[], "{}").id();
    assert_eq!(server.post("/hook", &[], "{}").is(429).headers["retry-after"], "5");
    assert_eq!(stored_runs(&project), 2);

    fs::write(project.scratch("trace.go"), "").unwrap();
    server.finished(&waiting, &[]);
    server.post("/hook", &[], "{}").is(200);
}

#[cfg(target_os = "linux")]
#[test]
fn many_large_bodies_take_turns_in_bounded_memory_and_small_ones_pass_them() {
    const SENDERS: usize = 80;
    const SIZE: usize = 4 * MEGABYTE;
    let project =
        project("max_body_mb: 4, body_timeout: 120000, auth: {type: hmac, secret: Jefe}", INPUT_ONLY);
    let server = Server::start(&project, &[], &[]);
    let peak = || -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    };
    let signature = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    let (before, body) = (peak(), vec![b'x'; SIZE]);
    let head = format!("Content-Length: {SIZE}\r\nX-Webhook-Signature: {signature}");
    let mut connections: Vec<_> = (0..SENDERS).map(|_| begin_delivery(&server, &head)).collect();
    let (start, rest) = body.split_at(300_000);
    connections.iter_mut().for_each(|connection| connection.write_all(start).unwrap());
    server.post("/hook", &[("X-Webhook-Signature", signature)], "what do ya want for nothing?").is(200);
    std::thread::scope(|scope| {
        for mut connection in connections {
            scope.spawn(move || {
                connection.write_all(rest).unwrap();
                assert_eq!(status_on(&connection), 401);
            });
        }
    });
    assert!(peak() - before < SENDERS * SIZE / 3, "it grew by {} MB", (peak() - before) / MEGABYTE);
}
