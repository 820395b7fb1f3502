//! The rules of the queue, each on SQLite and on PostgreSQL.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures::future::{join_all, try_join_all};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor};

use super::*;

macro_rules! on_both_databases {
    ($($rule:ident),* $(,)?) => {$(
        mod $rule {
            #[tokio::test]
            async fn sqlite() {
                let folder = tempfile::tempdir().unwrap();
                super::$rule(super::DatabaseLocation::Sqlite(folder.path().join("new folder/runs?.db"))).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                super::$rule(super::new_postgres_database().await).await;
            }
        }
    )*};
}

on_both_databases!(
    replicas_create_the_tables_at_once,
    newer_database_is_refused,
    repeated_key_gives_the_first_run,
    full_queue_refuses_all_but_repeats,
    only_the_holder_ends_a_run,
    handing_back_is_no_crash,
    firing_is_queued_once_and_never_overlaps,
    only_finished_runs_are_pruned,
);

async fn new_postgres_database() -> DatabaseLocation {
    let url = std::env::var("VISOR_TEST_DATABASE_URL").expect("the URL that `.ci/postgres start` prints");
    let Ok(DatabaseLocation::Postgres(options)) = url.parse() else {
        unreachable!("{url} is not PostgreSQL's")
    };
    let name = format!("test_{}", ulid::Ulid::generate()).to_lowercase();
    options.connect().await.unwrap().execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
    DatabaseLocation::Postgres(Box::new(options.database(&name)))
}

fn webhook(endpoint: &str, key: Option<&str>) -> Webhook {
    Webhook {
        endpoint: endpoint.into(),
        key: key.map(Into::into),
        body: b"\xff\n\0'".into(),
        ..Webhook::default()
    }
}

fn passed() -> FinishedRun {
    FinishedRun { status: RunStatus::Passed, error: None, result: Some("{}".into()) }
}

async fn status(store: &RunStore, id: &str) -> RunStatus {
    store.run(id).await.unwrap().unwrap().status
}

async fn begin_next(lease: &WorkerLease) -> Claim {
    let claim = lease.claim().await.unwrap().unwrap();
    assert!(lease.start(&claim).await.unwrap());
    claim
}

async fn replicas_create_the_tables_at_once(location: DatabaseLocation) {
    for store in try_join_all((0..6).map(|_| RunStore::open(&location))).await.unwrap() {
        assert!(store.counts().await.unwrap().is_empty());
    }
}

async fn newer_database_is_refused(location: DatabaseLocation) {
    let store = RunStore::open(&location).await.unwrap();
    let upgrade = "INSERT INTO visor_migrations (version, description, success, checksum, execution_time)
        SELECT 9999, description, success, checksum, 0 FROM visor_migrations WHERE version = 1";
    store.database.execute(upgrade, &[]).await.unwrap();
    assert!(matches!(RunStore::open(&location).await, Err(StoreError::NewerSchema(_))));
}

async fn repeated_key_gives_the_first_run(location: DatabaseLocation) {
    let store = RunStore::open(&location).await.unwrap();
    let replicas = [Inbox::new(&store, 100), Inbox::new(&RunStore::open(&location).await.unwrap(), 100)];
    let key = "k\0'".repeat(5000);
    let sent = (0..20).map(|index| replicas[index % 2].accept(webhook("/a", Some(&key))));
    let answers = try_join_all(sent).await.unwrap();
    assert!(answers.iter().all(|answer| answer.id == answers[0].id));
    assert_eq!(answers.iter().filter(|answer| !answer.repeated).count(), 1);
    for other in [webhook("/b", Some(&key)), webhook("/a", None), webhook("/a", None)] {
        assert!(!replicas[0].accept(other).await.unwrap().repeated);
    }
    assert_eq!(store.counts().await.unwrap()[&RunStatus::Queued], 4);
}

async fn full_queue_refuses_all_but_repeats(location: DatabaseLocation) {
    let store = RunStore::open(&location).await.unwrap();
    let inbox = Inbox::new(&store, 3);
    let first = inbox.accept(webhook("/a", Some("first"))).await.unwrap();
    let answers = join_all((0..10).map(|_| inbox.accept(webhook("/a", None)))).await;
    assert_eq!(answers.iter().filter(|answer| **answer == Err(QueueRefusal::Full)).count(), 8);
    assert_eq!(inbox.accept(webhook("/a", Some("first"))).await.unwrap().id, first.id);

    begin_next(&WorkerLease::register(&store).await.unwrap()).await;
    assert!(inbox.accept(webhook("/a", None)).await.is_ok());
}

async fn only_the_holder_ends_a_run(location: DatabaseLocation) {
    let store = RunStore::open(&location).await.unwrap();
    let id = Inbox::new(&store, 9).accept(webhook("/a", None)).await.unwrap().id;
    let (silent, other) =
        (WorkerLease::register(&store).await.unwrap(), WorkerLease::register(&store).await.unwrap());
    let lost = begin_next(&silent).await;
    assert_eq!(Webhook::split_input(&lost.input).unwrap().1, webhook("/a", None).body);
    assert_eq!(other.recover_orphans(Duration::from_secs(600)).await.unwrap(), 0);
    assert!(other.claim().await.unwrap().is_none());

    assert_eq!(other.recover_orphans(Duration::ZERO).await.unwrap(), 1);
    assert_eq!(status(&store, &id).await, RunStatus::Queued);
    assert_eq!(begin_next(&other).await.crashes(), 1);
    assert!(silent.renew().await.unwrap().is_empty());
    assert!(!silent.start(&lost).await.unwrap());
    silent.finish(&id, &passed()).await.unwrap();
    silent.hand_back(&id).await.unwrap();
    assert_eq!(status(&store, &id).await, RunStatus::Running);

    other
        .finish(&id, &FinishedRun { status: RunStatus::Failed, error: Some("a\0b".into()), result: None })
        .await
        .unwrap();
    let run = store.run(&id).await.unwrap().unwrap();
    assert_eq!((run.status, run.attempts, run.error.unwrap()), (RunStatus::Failed, 2, "a\u{fffd}b".into()));
    assert!(other.claim().await.unwrap().is_none());
}

async fn handing_back_is_no_crash(location: DatabaseLocation) {
    let store = RunStore::open(&location).await.unwrap();
    let id = Inbox::new(&store, 9).accept(webhook("/a", None)).await.unwrap().id;
    let lease = WorkerLease::register(&store).await.unwrap();
    for _ in 0..3 {
        assert_eq!(begin_next(&lease).await.crashes(), 0);
        assert_eq!(lease.renew().await.unwrap(), [id.as_str()]);
        lease.hand_back(&id).await.unwrap();
        lease.hand_back(&id).await.unwrap();
    }
    assert_eq!(status(&store, &id).await, RunStatus::Queued);
}

async fn firing_is_queued_once_and_never_overlaps(location: DatabaseLocation) {
    let (store, start) = (RunStore::open(&location).await.unwrap(), Utc::now());
    let minute = |number| start + TimeDelta::minutes(number);
    store.add_schedule("id", start).await.unwrap();
    assert_eq!(store.fire("id", "job", minute(-1)).await.unwrap(), Firing::AlreadyQueued);
    let firings = try_join_all((0..5).map(|_| store.fire("id", "job", minute(1)))).await.unwrap();
    assert_eq!(firings.iter().filter(|firing| **firing == Firing::Queued).count(), 1);

    let lease = WorkerLease::register(&store).await.unwrap();
    let claim = begin_next(&lease).await;
    assert_eq!(store.fire("id", "job", minute(2)).await.unwrap(), Firing::Blocked);
    lease.finish(&claim.id, &passed()).await.unwrap();
    // Adding the schedule again, as a restart does, keeps the time at which it last fired.
    store.add_schedule("id", minute(3)).await.unwrap();
    assert_eq!(store.fire("id", "job", minute(1)).await.unwrap(), Firing::AlreadyQueued);
    assert_eq!(store.fire("id", "job", minute(2)).await.unwrap(), Firing::Queued);
}

async fn only_finished_runs_are_pruned(location: DatabaseLocation) {
    let store = RunStore::open(&location).await.unwrap();
    let (inbox, lease) = (Inbox::new(&store, 9), WorkerLease::register(&store).await.unwrap());
    try_join_all((0..3).map(|_| inbox.accept(webhook("/a", None)))).await.unwrap();
    lease.finish(&begin_next(&lease).await.id, &passed()).await.unwrap();
    begin_next(&lease).await;
    assert_eq!(store.prune(Utc::now() - TimeDelta::hours(1)).await.unwrap(), 0);
    assert_eq!(store.prune(Utc::now() + TimeDelta::hours(1)).await.unwrap(), 1);
    assert_eq!(
        store.counts().await.unwrap(),
        HashMap::from([(RunStatus::Queued, 1), (RunStatus::Running, 1)])
    );
    assert_eq!(store.runs(Some(RunStatus::Running), 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn sqlite_writes_are_synchronous_and_private() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let store = RunStore::open(&DatabaseLocation::Sqlite(path.clone())).await.unwrap();
    let mut transaction = store.database.begin().await.unwrap();
    let full = 2;
    assert_eq!(transaction.rows::<(i64,)>("PRAGMA synchronous", &[]).await.unwrap(), [(full,)]);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn names_are_those_of_the_stored_format() {
    let names = serde_json::json!([RunEventKind::Webhook, RunEventKind::Schedule, RunStatus::Abandoned]);
    assert_eq!(names, serde_json::json!(["webhook_received", "schedule", "abandoned"]));
    assert_eq!(" Queued".parse::<RunStatus>().unwrap(), RunStatus::Queued);
}

#[test]
fn location_is_shown_without_its_password() {
    let shown = |text: &str| {
        text.parse::<DatabaseLocation>().map_or_else(|error| error.to_string(), |it| it.to_string())
    };
    assert_eq!(shown("postgresql://me:hunter2@db:5433/runs"), "postgres://me@db:5433/runs");
    for text in ["sqlite:a b.db", "sqlite://a b.db?mode=rwc", " a b.db\n"] {
        assert_eq!(shown(text), "a b.db");
    }
    for text in ["mysql://me:hunter2@db/runs", "postgres://me:hunter2@db:port/runs", "sqlite::memory:"] {
        assert!(
            text.parse::<DatabaseLocation>().is_err() && !shown(text).contains("hunter2"),
            "{}",
            shown(text)
        );
    }
}
