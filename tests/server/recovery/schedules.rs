//! Which steps a schedule runs, and when.

use visor_testkit::Database;

use super::{serve, sqlite};
use crate::support::server::Server;
use crate::support::{Project, wait_until};

const SETTINGS: &str = "workspace: {enabled: false}\nhttp_server: {enabled: true}";

/// Makes every schedule look as if the server had been down since 1970.
const MISS_FIRINGS: &str = "UPDATE visor_schedules SET fired_at = 0";

#[test]
fn missed_firings_are_made_up_once_with_dependencies_and_dependents() {
    let project = Project::with_config(&format!(
        r#"{SETTINGS}
steps:
  fetch: {{type: command, exec: echo fetch >> "$TRACE"}}
  audit: {{type: command, depends_on: fetch, on: [pr_opened], schedule: '0 0 1 1 *', exec: echo audit >> "$TRACE"}}
  login: {{type: command, depends_on: fetch, exec: echo login >> "$TRACE"}}
  tell: {{type: command, depends_on: [audit, login], exec: 'echo tell {{{{ event.name }}}} >> "$TRACE"'}}
  build: {{type: command, exec: echo build >> "$TRACE"}}
  comment: {{type: command, depends_on: [audit, build], on: [pr_opened], exec: echo comment >> "$TRACE"}}
  unrelated: {{type: command, depends_on: fetch, exec: echo unrelated >> "$TRACE"}}
"#
    ));
    let database = sqlite(&project);
    serve(&project, &database).stop();
    assert_eq!(database.count("true"), 0, "a new schedule has missed nothing");

    database.execute(MISS_FIRINGS);
    let server = serve(&project, &database);
    wait_until(|| database.count("status = 'passed'") == 1);
    server.stop();
    serve(&project, &database).stop();
    let mut ran = project.trace();
    ran.sort();
    assert_eq!(ran, ["audit", "fetch", "login", "tell schedule"]);
    assert_eq!(database.count("true"), 1);
}

#[test]
fn cron_entries_have_their_inputs_and_zones() {
    let project = Project::with_config(&format!(
        r#"{SETTINGS}
scheduler:
  cron:
    own: {{schedule: '0 0 1 1 *', workflow: greet, inputs: {{name: Tokyo}}, timezone: Asia/Tokyo}}
    usual: {{schedule: '0 0 1 1 *', workflow: greet, inputs: {{name: Kolkata}}}}
    unused: {{schedule: '* * * * * *', workflow: greet, enabled: false}}
steps:
  greet: {{type: command, exec: 'echo {{{{ inputs.name }}}} >> "$TRACE"'}}
"#
    ));
    let database = sqlite(&project);
    let start = || Server::start(&project, &["--database", &database.url], &[("TZ", "Asia/Kolkata")]);
    start().stop();
    database.execute(MISS_FIRINGS);
    let server = start();
    wait_until(|| database.count("status = 'passed'") == 2);
    server.stop();

    let mut ran = project.trace();
    ran.sort();
    assert_eq!(ran, ["Kolkata", "Tokyo"]);
    let minutes_of_day =
        database.numbers("SELECT scheduled_for / 60000 % 1440 FROM visor_runs ORDER BY source");
    assert_eq!(minutes_of_day, [15 * 60, 18 * 60 + 30]);
}

const SLOWER_THAN_ITS_SCHEDULE: &str = r#"
steps:
  slow: {type: command, schedule: '* * * * * *', exec: 'echo in >> "$TRACE"; sleep 1.5; echo out >> "$TRACE"'}
"#;

#[test]
fn schedule_never_overlaps_itself() {
    let project = Project::with_config(&format!("{SETTINGS}{SLOWER_THAN_ITS_SCHEDULE}"));
    takes_turns(&project, &sqlite(&project));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn schedule_never_overlaps_itself_on_postgres() {
    takes_turns(
        &Project::with_config(&format!("{SETTINGS}{SLOWER_THAN_ITS_SCHEDULE}")),
        &Database::postgres(),
    );
}

fn takes_turns(project: &Project, database: &Database) {
    let replicas = [serve(project, database), serve(project, database)];
    wait_until(|| project.trace().len() >= 6);
    drop(replicas.map(Server::stop));
    assert!(project.trace().chunks(2).all(|pair| pair == ["in", "out"]), "{:?}", project.trace());
}
