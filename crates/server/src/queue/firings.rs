//! Queues one run each time a schedule is due (a firing), however many server processes notice it.

use chrono::{DateTime, Utc};
use ulid::Ulid;

use super::database::{TIME_LIMIT, within};
use super::jobs::job;
use super::{RunEventKind, RunStore, StoreResult};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Firing {
    Queued,
    /// A run for this due time or a later one was already queued, perhaps by another server process.
    AlreadyQueued,
    /// The schedule's previous run has not finished. Nothing is stored, so the caller can try again.
    Blocked,
}

impl RunStore {
    /// Records a new schedule as having last fired at `now`, so that it starts with no missed firings.
    /// A schedule that is already known keeps its time.
    pub(crate) async fn add_schedule(&self, schedule: &str, now: DateTime<Utc>) -> StoreResult<()> {
        let sql = "INSERT INTO visor_schedules (id, fired_at) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.database.execute(sql, &[schedule.into(), now.into()]).await.map(drop)
    }

    /// Queues a run of `source` for the firing of `schedule` at `due`.
    pub(crate) async fn fire(&self, schedule: &str, source: &str, due: DateTime<Utc>) -> StoreResult<Firing> {
        within(TIME_LIMIT, async {
            let mut transaction = self.database.begin().await?;
            let advance = "UPDATE visor_schedules SET fired_at = $2 WHERE id = $1 AND fired_at < $2";
            if transaction.execute(advance, &[schedule.into(), due.into()]).await? == 0 {
                return Ok(Firing::AlreadyQueued);
            }
            // The unique index `visor_runs_no_overlap` refuses the row if the source has an unfinished run.
            // Returning then rolls the update back.
            let insert = "INSERT INTO visor_runs (id, event, source, created_at, scheduled_for)
                VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
            let id = Ulid::generate();
            let (name, event) = (id.to_string(), RunEventKind::Schedule.to_string());
            let params = [(&name).into(), (&event).into(), source.into(), Utc::now().into(), due.into()];
            if transaction.execute(insert, &params).await? == 0 {
                return Ok(Firing::Blocked);
            }
            transaction.push(vec![job(id, Vec::new())]).await?;
            transaction.commit().await?;
            self.arrived.notify_one();
            Ok(Firing::Queued)
        })
        .await
    }
}
