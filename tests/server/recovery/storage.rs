//! What the database holds, and for how long.

use visor_testkit::Database;

use super::{ending, serve, sqlite};
use crate::support::server::Server;
use crate::support::{Project, wait_until};

/// Has the endpoint, the schedule and the step names that the dumps of version 1 refer to.
const OF_VERSION_1: &str = r#"
workspace: {enabled: false}
http_server: {retention_days: 36500}
steps:
  hook: {type: http_input, endpoint: /hook}
  note: {type: command, depends_on: hook, exec: 'echo {{ outputs.hook.name }} | tee -a "$TRACE"'}
  yearly: {type: command, schedule: '0 0 1 1 *', exec: echo yearly >> "$TRACE"}
"#;

/// Three years in seconds. The dumps' times are moved back by it, so that on any clock their server is long
/// dead and their schedule has missed a firing.
const AGE: u64 = 3 * 365 * 24 * 60 * 60;

#[test]
fn database_of_version_1_opens_whole() {
    let project = Project::with_config(OF_VERSION_1);
    let database = sqlite(&project);
    database.execute(include_str!("version-1.sql"));
    database.execute(&format!(
        "UPDATE Jobs SET run_at = run_at - {AGE}, lock_at = lock_at - {AGE};
         UPDATE Workers SET last_seen = last_seen - {AGE}"
    ));
    assert_opens_whole(&project, &database);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_database_of_version_1_opens_whole() {
    let (project, database) = (Project::with_config(OF_VERSION_1), Database::postgres());
    database.execute(include_str!("version-1-postgres.sql"));
    database.execute(&format!(
        "UPDATE apalis.jobs SET run_at = run_at - interval '{AGE} s', lock_at = lock_at - interval '{AGE} s';
         UPDATE apalis.workers SET last_seen = last_seen - interval '{AGE} s'"
    ));
    assert_opens_whole(&project, &database);
}

fn assert_opens_whole(project: &Project, database: &Database) {
    database.execute(&format!("UPDATE visor_schedules SET fired_at = fired_at - {AGE}000"));
    let server = serve(project, database);

    let repeat = |key| server.post("/hook", &[("Idempotency-Key", key)], r#"{"name": "repeat"}"#).id();
    assert_eq!(server.finished(&repeat("finished"), &[])["result"]["note"][0]["output"], "finished");
    assert_eq!(server.finished(&repeat("failed"), &[])["error"], "note: exited with code 1");
    assert_eq!(ending(&server, &repeat("queued")), ("passed".into(), 1));
    assert_eq!(ending(&server, &repeat("interrupted")), ("passed".into(), 2));
    wait_until(|| database.count("event = 'schedule' AND status = 'passed'") == 1);
    let mut ran = project.trace();
    ran.sort();
    assert_eq!(ran, ["interrupted", "queued", "yearly"]);
}

#[test]
fn newer_database_is_refused() {
    let project = Project::with_config(OF_VERSION_1);
    let database = sqlite(&project);
    serve(&project, &database).stop();
    database.execute("INSERT INTO visor_migrations VALUES (9999, 'future', 0, true, x'', 0)");
    let start = project.visor(&["serve", "--host", "127.0.0.1", "--port", "0", "--database", &database.url]);
    start.run().exits(1).logs("was upgraded by a newer Visor");
}

#[test]
fn failed_run_is_stored_masked_and_is_not_repeated() {
    let project = Project::with_config(
        r#"
workspace: {enabled: false}
steps:
  hook: {type: http_input, endpoint: /hook}
  leak: {type: command, depends_on: hook, exec: 'echo ran >> "$TRACE"; echo "$DEPLOY_TOKEN" | tee /dev/stderr; exit 3'}
"#,
    );
    let database = sqlite(&project);
    let start =
        || Server::start(&project, &["--database", &database.url], &[("DEPLOY_TOKEN", "open-sesame-42")]);
    let server = start();
    let id = server.post("/hook", &[], "{}").id();
    assert!(server.finished(&id, &[])["error"].as_str().unwrap().starts_with("leak: "));
    drop(server);

    assert_eq!(ending(&start(), &id), ("failed".into(), 1));
    assert_eq!((project.trace().len(), database.numbers("SELECT count(*) FROM jobs")), (1, vec![0]));
    assert_eq!(database.count("result || error NOT LIKE '%open-sesame%'"), 1);
}

#[test]
fn old_runs_are_pruned() {
    let project = Project::with_config("steps:\n  hook: {type: http_input, endpoint: /hook}");
    let database = sqlite(&project);
    let server = serve(&project, &database);
    let [old, recent] = [8, 6].map(|days| {
        let id = server.post("/hook", &[], "{}").id();
        server.finished(&id, &[]);
        let age =
            format!("UPDATE visor_runs SET finished_at = finished_at - {days} * 86400000 WHERE id = '{id}'");
        (id, age)
    });
    server.stop();
    database.execute(&format!("{}; {}", old.1, recent.1));

    let server = serve(&project, &database);
    wait_until(|| server.get(&format!("/runs/{}", old.0), &[]).status == 404);
    server.get(&format!("/runs/{}", recent.0), &[]).is(200);
}
