//! Starting, watching and stopping the server, and `visor runs`.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::{TRACING_STEPS, WAITING_STEPS, begin_delivery, project, status_on};
use crate::support::server::Server;
use crate::support::{Project, wait_until};

#[test]
fn metrics_count_replies_and_runs() {
    let project = project("", TRACING_STEPS);
    let server = Server::start(&project, &[], &[]);
    server.finished(&server.post("/hook", &[], "{}").id(), &[]);
    server.post("/one", &[], "{}").is(404);
    server.post("/another", &[], "{}").is(404);
    assert_eq!(server.get("/healthz", &[]).is(200).json(), json!({"status": "ok"}));
    let metrics = server.get("/metrics", &[]).is(200).text;
    for line in [
        r#"visor_webhooks_total{endpoint="/hook",code="200"} 1"#,
        r#"visor_webhooks_total{endpoint="",code="404"} 2"#,
        "visor_webhook_duration_seconds_count 3",
        r#"visor_runs{status="passed"} 1"#,
        r#"visor_runs{status="queued"} 0"#,
        "visor_database_up 1",
    ] {
        assert!(metrics.lines().any(|shown| shown == line), "no {line} in\n{metrics}");
    }
}

#[test]
fn runs_are_listed_and_shown_from_a_database_outside_the_checkout() {
    let steps = "
  hook: {type: http_input, endpoint: /hook}
  say: {type: log, depends_on: [hook], message: 'Hello {{ outputs.hook.name }}', fail_if: outputs.hook.bad}";
    let project = project("", steps);
    project.visor(&["runs"]).run().exits(1).logs("`visor serve` creates it");
    let server = Server::start(&project, &["--config", "./visor.yaml"], &[]);
    let [good, bad] = [r#"{"name": "\u001b[2JAda"}"#, r#"{"bad": true}"#]
        .map(|body| server.finished(&server.post("/hook", &[], body).id(), &[]));
    server.stop();
    let [good_id, bad_id] = [&good, &bad].map(|run| run["id"].as_str().unwrap());

    let runs = |args: &[&str]| project.visor(&[&["runs"], args].concat()).run();
    let table = runs(&[]).exits(0).stdout;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    let rows: Vec<_> = rows.iter().map(|cells| [cells[0], cells[1], cells[cells.len() - 1]]).collect();
    assert_eq!(rows, [["ID", "STATUS", "SOURCE"], [bad_id, "failed", "/hook"], [good_id, "passed", "/hook"]]);
    for (filter, id) in [(["--status", "passed"], good_id), (["--limit", "1"], bad_id)] {
        let listed = runs(&[&["-o", "json"], &filter[..]].concat()).exits(0).json();
        assert_eq!((listed.as_array().unwrap().len(), &listed[0]["id"]), (1, &json!(id)));
    }
    assert_eq!(runs(&[bad_id, "-o", "json"]).exits(0).json(), bad);
    let shown = runs(&[good_id]).exits(0).prints("Status    passed").prints("say: passed\n  Hello ");
    assert!(!shown.stdout.contains('\u{1b}'), "{shown:#?}");
    runs(&["nonsense"]).exits(1).logs("there is no run `nonsense`");

    let mut files: Vec<_> =
        fs::read_dir(project.repo.path()).unwrap().map(|it| it.unwrap().file_name()).collect();
    files.sort();
    assert_eq!(files, [".git", "visor.yaml"]);
}

#[test]
fn the_database_is_named_by_flag_or_variable_which_steps_do_not_get() {
    let steps = "
  hook: {type: http_input, endpoint: /hook}
  look: {type: command, depends_on: [hook], exec: 'echo \"${VISOR_DATABASE_URL:-none}\" >> $TRACE'}";
    let project = project("", steps);
    let file = project.scratch("new folder/runs.db");
    let server = Server::start(&project, &[], &[("VISOR_DATABASE_URL", file.to_str().unwrap())]);
    let id = server.post("/hook", &[], "{}").id();
    server.finished(&id, &[]);
    let runs = project.visor(&["runs", "--database", file.to_str().unwrap()]);
    runs.env("VISOR_DATABASE_URL", "other.db").run().exits(0).prints(&id).traces(&["none"]);
}

#[test]
fn runs_shows_the_mistake_that_keeps_it_from_finding_the_database() {
    let project = Project::with_config("steps: {a: {type: noop, depends_on: missing}}");
    project.visor(&["runs"]).run().exits(1).logs("visor.yaml:2:").logs("correct it, or pass --database");
}

#[test]
fn the_password_of_a_database_is_never_shown() {
    let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = hangs_up.local_addr().unwrap();
    std::thread::spawn(move || hangs_up.incoming().for_each(drop));
    let project = project("", TRACING_STEPS);
    for scheme in ["postgres", "mysql"] {
        let url = format!("{scheme}://visor:hunter%40hunter@{address}/runs");
        let ran = project.visor(&["serve", "--port", "0", "--debug", "--database", &url]).run().exits(1);
        assert!(ran.stderr.contains("database") && !ran.stderr.contains("hunter"), "{ran:#?}");
    }
}

#[test]
fn each_line_of_a_json_log_is_an_object_that_names_its_run() {
    let steps = "
  hook: {type: http_input, endpoint: /hook, surprise: 1}
  say: {type: log, level: warn, depends_on: [hook], message: '{{ outputs.hook.name }}'}";
    let project = project("", steps);
    for (args, format) in [(&["--log-format", "json"][..], "text"), (&["--quiet"], "JSON")] {
        let server =
            Server::start(&project, args, &[("VISOR_LOG_FORMAT", format), ("A_TOKEN", "0123456789")]);
        let id = server.post("/hook", &[], r#"{"name": "two\nlines 0123456789"}"#).id();
        server.finished(&id, &[]);
        let log = server.stop();
        let records: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let with =
            |text| records.iter().find(|it| it["message"].as_str().unwrap().contains(text)).expect(&log);
        let said = with("say: two\nlines ***");
        assert_eq!([&said["level"], &said["run"], &said["source"]], ["warn", &id, "/hook"]);
        assert!(with("unknown key `surprise`")["time"].as_str().unwrap().ends_with('Z'));
    }
}

#[test]
fn sigterm_closes_the_port_and_lets_requests_and_runs_finish() {
    let project = project("drain_timeout: 120000", WAITING_STEPS);
    let server = Server::start(&project, &[], &[]);
    server.post("/hook", &[], "{}").is(200);
    wait_until(|| project.trace() == ["began"]);
    let _idle = TcpStream::connect(server.address()).unwrap();
    let mut under_way = begin_delivery(&server, "Content-Length: 2\r\nExpect: 100-continue");
    assert_eq!(status_on(&under_way), 100);
    server.terminate();
    wait_until(|| TcpStream::connect(server.address()).is_err());
    under_way.write_all(b"{}").unwrap();
    assert_eq!(status_on(&under_way), 200);
    fs::write(project.scratch("trace.go"), "").unwrap();
    server.exits();
    assert_eq!(project.trace(), ["began", "ended"]);

    let _next = Server::start(&project, &[], &[]);
    wait_until(|| project.trace() == ["began", "ended", "began", "ended"]);
}

#[test]
fn schedule_start_serves_even_where_an_action_would_run() {
    let project = Project::with_config(
        "scheduler: {cron: {often: {schedule: '* * * * * *', workflow: tick, inputs: {word: tock}}}}
steps:
  tick: {type: command, exec: 'echo {{ inputs.word }} >> $TRACE'}",
    );
    let visor = project.visor(&["schedule", "start"]).env("GITHUB_ACTIONS", "true");
    let running = visor.env("VISOR_MODE", "github-actions").env("INPUT_MODE", "github-actions").spawn();
    wait_until(|| project.trace().contains(&"tock".to_owned()));
    running.terminate();
    let ran = running.wait().exits(0);
    assert!(!ran.stderr.contains("listening"), "{ran:#?}");
}

#[test]
fn a_server_that_is_switched_off_takes_no_webhooks() {
    project("enabled: false", TRACING_STEPS)
        .visor(&["serve"])
        .run()
        .exits(1)
        .logs("there is nothing to serve");
    let project =
        project("enabled: false", &format!("{TRACING_STEPS}\n  yearly: {{type: noop, schedule: 0 0 1 1 *}}"));
    let server = Server::start(&project, &[], &[]);
    server.get("/healthz", &[]).is(200);
    server.post("/hook", &[], "{}").is(404);
}

#[test]
fn a_port_that_is_taken_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let ran = project(&format!("port: {port}"), TRACING_STEPS).visor(&["serve"]).run();
    ran.exits(1).logs(&format!("cannot listen on 127.0.0.1 port {port}"));
}

#[test]
fn runs_side_by_side_have_a_workspace_each() {
    let project = Project::with_config(&format!("workspace: {{name: fixed}}\nsteps:{WAITING_STEPS}"));
    let server = Server::start(&project, &[], &[]);
    let ids = [(); 2].map(|()| server.post("/hook", &[], "{}").id());
    wait_until(|| project.trace() == ["began", "began"]);
    fs::write(project.scratch("trace.go"), "").unwrap();
    assert_eq!(ids.map(|id| server.finished(&id, &[])["status"].clone()), ["passed", "passed"]);
    assert!(server.stop().contains("the workspace's name has no effect"));
    assert_eq!(fs::read_dir(project.scratch("workspaces")).map_or(0, Iterator::count), 0);
}

#[test]
fn tz_may_be_empty_or_point_to_the_zone_of_the_machine() {
    let project = project("", "\n  yearly: {type: noop, schedule: 0 0 1 1 *}");
    for (tz, zone) in [("", "UTC"), (":Europe/Berlin", "CET"), (":/etc/localtime", "")] {
        let server = Server::start(&project, &[], &[("TZ", tz)]);
        wait_until(|| server.log().contains(&format!("-01-01 00:00:00 {zone}")));
        server.stop();
    }
}

#[test]
fn a_schedule_out_of_range_is_told_the_ranges() {
    let project = project("", "\n  never: {type: noop, schedule: 61 * * * *}");
    project.visor(&["serve"]).run().exits(1).logs("minute (0-59), hour (0-23)");
}
