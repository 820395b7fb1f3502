//! Runs survive a server that is killed with `kill -9`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use reqwest::Method;
use visor_testkit::Database;

use super::{GATED, ending, open_gate, serve, sqlite};
use crate::support::server::{Server, send};
use crate::support::{Project, wait_until};

const DELIVERIES: usize = 1000;
const KILLS: usize = 8;

const BUSY: &str = r#"
workspace: {enabled: false}
steps:
  hook: {type: http_input, endpoint: /hook}
  note: {type: command, depends_on: hook, exec: 'echo {{ outputs.hook.number }} >> "$TRACE"'}
  tick: {type: noop, schedule: '* * * * * *'}
"#;

#[test]
fn restarted_process_runs_every_acknowledged_delivery() {
    let project = Project::with_config(BUSY);
    loses_nothing(&project, &sqlite(&project), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_replicas_run_every_acknowledged_delivery() {
    loses_nothing(&Project::with_config(BUSY), &Database::postgres(), 2);
}

fn loses_nothing(project: &Project, database: &Database, replicas: usize) {
    let servers: Vec<_> = thread::scope(|scope| {
        let starting: Vec<_> = (0..replicas).map(|_| scope.spawn(|| serve(project, database))).collect();
        starting.into_iter().map(|started| Mutex::new(Some(started.join().unwrap()))).collect()
    });
    let mut random = fastrand::Rng::with_seed(8);
    let mut moments: Vec<_> = (0..KILLS).map(|_| random.usize(..DELIVERIES)).collect();
    moments.sort_unstable();

    let (sent, acknowledged) = (AtomicUsize::new(0), Mutex::new(BTreeSet::new()));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let number @ ..DELIVERIES = sent.fetch_add(1, SeqCst) {
                    let id = deliver(&servers, number);
                    acknowledged.lock().unwrap().insert(id);
                }
            });
        }
        for moment in moments {
            wait_until(|| sent.load(SeqCst) >= moment);
            thread::sleep(Duration::from_micros(random.u64(..20_000)));
            let victim = &servers[random.usize(..replicas)];
            drop(victim.lock().unwrap().take());
            let restarted = serve(project, database);
            *victim.lock().unwrap() = Some(restarted);
        }
    });

    // The time limit applies to each bit of progress instead of the whole, so that a slow machine passes too.
    let passed = || database.count("event = 'webhook_received' AND status = 'passed'") as usize;
    while let so_far @ ..DELIVERIES = passed() {
        wait_until(|| {
            thread::sleep(Duration::from_millis(200));
            passed() > so_far
        });
    }
    assert_eq!(acknowledged.into_inner().unwrap().len(), DELIVERIES);
    assert_eq!(database.count("event = 'webhook_received'"), DELIVERIES as i64, "a repeat made a second run");
    let ran: BTreeSet<usize> = project.trace().iter().map(|line| line.parse().unwrap()).collect();
    assert_eq!(ran, (0..DELIVERIES).collect());
    assert!(database.count("attempts > 1") > 0, "no kill hit a run");

    wait_until(|| database.count("event = 'schedule'") >= 5);
    let firings =
        database.numbers("SELECT scheduled_for FROM visor_runs WHERE event = 'schedule' ORDER BY 1");
    assert!(firings.is_sorted_by(|earlier, later| earlier < later), "a firing was queued twice: {firings:?}");
}

/// Sends a delivery to one replica after another until it is acknowledged, as a careful sender does.
fn deliver(servers: &[Mutex<Option<Server>>], number: usize) -> String {
    let (turn, id) = (AtomicUsize::new(number), Mutex::new(None));
    wait_until(|| {
        let server = servers[turn.fetch_add(1, SeqCst) % servers.len()].lock().unwrap();
        let key = [("Idempotency-Key", &*number.to_string())];
        let Some(request) = server.as_ref().map(|it| it.request(Method::POST, "/hook", &key)) else {
            return false;
        };
        drop(server);
        let reply =
            send(request.body(format!(r#"{{"number": {number}}}"#))).ok().filter(|it| it.status != 503);
        reply.map(|reply| *id.lock().unwrap() = Some(reply.id())).is_some()
    });
    id.into_inner().unwrap().unwrap()
}

#[test]
fn run_is_taken_from_a_dead_process_but_not_from_a_busy_or_draining_one() {
    let project =
        Project::with_config(&format!("http_server: {{concurrency: 1, drain_timeout: 600000}}{GATED}"));
    let database = sqlite(&project);
    let [(busy, long), (draining, drained), (doomed, orphan)] = [1, 2, 3].map(|number| {
        let server = serve(&project, &database);
        let id = server.post("/gate", &[], number.to_string()).id();
        wait_until(|| project.trace().len() == number);
        (server, id)
    });
    draining.terminate();
    drop(doomed);

    // The two live runs began before the dead server's run. So by the time that one is recovered, they are
    // older than the limit for recovery.
    let _heir = serve(&project, &database);
    wait_until(|| project.trace().len() == 4);
    assert!(project.trace()[3].starts_with("3 "), "{:?}", project.trace());
    open_gate(&project);
    draining.exits();
    for (id, attempts) in [(long, 1), (drained, 1), (orphan, 2)] {
        assert_eq!(ending(&busy, &id), ("passed".into(), attempts));
    }
}

#[test]
fn run_that_keeps_killing_the_server_is_given_up_and_its_neighbour_is_not() {
    let project = Project::with_config(
        r#"
workspace: {enabled: false}
steps:
  poison: {type: http_input, endpoint: /poison}
  kill: {type: command, depends_on: poison, exec: 'until rm "$TRACE.armed"; do sleep 0.05; done; kill -9 $PPID'}
  innocent: {type: http_input, endpoint: /innocent}
  slow: {type: command, depends_on: innocent, exec: sleep 2}
"#,
    );
    let database = sqlite(&project);
    let mut server = serve(&project, &database);
    let [poison, innocent] = ["/poison", "/innocent"].map(|path| server.post(path, &[], "{}").id());
    for _ in 0..6 {
        fs::write(project.scratch("trace.armed"), "").unwrap();
        wait_until(|| send(server.request(Method::GET, "/healthz", &[])).is_err());
        // Release the job by hand, instead of waiting until the queue notices that its server is dead.
        database.execute("UPDATE jobs SET status = 'Pending', lock_by = NULL");
        server = serve(&project, &database);
    }
    assert_eq!(ending(&server, &poison), ("abandoned".into(), 6));
    let error = server.finished(&poison, &[])["error"].to_string();
    assert!(error.contains("the server died during each of 6 attempts"), "{error}");
    let (status, attempts) = ending(&server, &innocent);
    assert!(status == "passed" && attempts <= 4, "{status} after {attempts} attempts");
}

#[test]
fn killed_server_leaves_no_program_and_recovery_no_workspace() {
    let project = Project::with_config(
        r#"
steps:
  hook: {type: http_input, endpoint: /hook}
  work:
    type: command
    depends_on: hook
    exec: |
      [ -e "$TRACE.open" ] && exit
      (echo "$VISOR_WORKSPACE_ROOT" >> "$TRACE"; exec sleep 120) > "$TRACE.pipe" &
      wait
"#,
    );
    let pipe = project.scratch("trace.pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    // Reading the pipe ends only when the grandchild process that holds it open has exited.
    let reader = thread::spawn(move || fs::read(pipe).unwrap());
    let database = sqlite(&project);
    let server = serve(&project, &database);
    let id = server.post("/hook", &[], "{}").id();
    wait_until(|| project.trace().len() == 1);
    drop(server);
    wait_until(|| reader.is_finished());

    let (left, unrelated) = (PathBuf::from(&project.trace()[0]), project.scratch("workspaces/unrelated"));
    assert!(left.is_dir());
    fs::create_dir(&unrelated).unwrap();
    open_gate(&project);
    database.execute("UPDATE jobs SET status = 'Pending', lock_by = NULL");
    assert_eq!(ending(&serve(&project, &database), &id), ("passed".into(), 2));
    let remaining = fs::read_dir(project.scratch("workspaces")).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(remaining.collect::<Vec<_>>(), [unrelated]);
}
