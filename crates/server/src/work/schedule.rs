//! Works out when a configuration's schedules are due, and queues their runs.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use chrono_tz::Tz;
use croner::Cron;
use serde_json::{Map, Value};
use tokio::time::sleep;
use tracing::{debug, info, warn};
use visor_config::{Config, parse_schedule};

use super::zone::zone_of_variable;
use super::{RETRY_AFTER, WorkError};
use crate::queue::{Firing, RunStore};

/// The clock is read at least this often, because it can be changed, and timers pause during a suspend.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// A step's `schedule`, or an entry of `scheduler.cron`.
pub(super) struct ScheduleEntry<'a> {
    /// The step's name or `cron:ID`, which is stored as the `source` of the schedule's runs.
    pub(super) name: String,
    pub(super) step: &'a str,
    pub(super) inputs: Option<&'a Map<String, Value>>,
    expression: &'a str,
    zone: Option<Tz>,
}

pub(super) fn entries(config: &Config) -> impl Iterator<Item = ScheduleEntry<'_>> {
    let zone = config.scheduler.default_timezone;
    let steps = config.steps.values().filter(|step| !step.events.is_empty()).filter_map(move |step| {
        let expression = step.schedule.as_deref()?;
        Some(ScheduleEntry { name: step.name.clone(), step: &step.name, inputs: None, expression, zone })
    });
    steps.chain(config.cron_jobs().map(move |(id, job)| ScheduleEntry {
        name: format!("cron:{id}"),
        step: &job.workflow,
        inputs: Some(&job.inputs),
        expression: &job.schedule,
        zone: job.timezone.or(zone),
    }))
}

pub(super) struct CronSchedule {
    name: String,
    cron: Cron,
    zone: Tz,
}

impl CronSchedule {
    /// Returns the schedules of `config`. Those without a time zone use `tz`, the value of the variable `TZ`.
    pub(super) fn all(config: &Config, tz: Option<&str>) -> Result<Vec<Self>, WorkError> {
        let schedule = |ScheduleEntry { name, expression, zone, .. }| match parse_schedule(expression) {
            Ok(cron) => Ok(Self { name, cron, zone: zone.map_or_else(|| zone_of_variable(tz), Ok)? }),
            Err(problem) => Err(WorkError::BadSchedule { name, problem }),
        };
        entries(config).map(schedule).collect()
    }

    /// Returns the key under which the last firing is stored. It includes the expression and the zone,
    /// so that an edited schedule starts afresh instead of catching up.
    pub(super) fn id(&self) -> String {
        format!("{} {} {}", self.name, self.cron.as_str(), self.zone)
    }

    /// Returns the latest due time up to `now`. One run for it makes up for all earlier missed times.
    fn latest(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        Some(self.cron.find_previous_occurrence(&self.local(now), true).ok()?.to_utc())
    }

    fn next(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        Some(self.cron.find_next_occurrence(&self.local(now), false).ok()?.to_utc())
    }

    fn local(&self, time: DateTime<Utc>) -> DateTime<Tz> {
        time.trunc_subsecs(0).with_timezone(&self.zone)
    }

    /// Queues a run each time the schedule is due, until the task is aborted.
    pub(super) async fn fire_when_due(self, store: RunStore) {
        let (id, name) = (self.id(), &self.name);
        match self.next(Utc::now()) {
            Some(next) => info!("{name} next fires at {}", self.local(next)),
            None => return warn!("{name} never fires: no date matches `{}`", self.cron.as_str()),
        }
        let mut last_queued = None;
        loop {
            let now = Utc::now();
            let due = self.latest(now);
            if due != last_queued
                && let Some(time) = due
            {
                match store.fire(&id, name, time).await {
                    Ok(Firing::Queued | Firing::AlreadyQueued) => last_queued = due,
                    Ok(Firing::Blocked) => debug!("{name} is due, and waits for its previous run"),
                    // This is not a warning, because the dispatcher already reports a database outage.
                    Err(error) => debug!("{name} is due, and cannot be queued yet: {error}"),
                }
            }
            let until_next = self.next(now).map(|next| (next - Utc::now()).to_std().unwrap_or_default());
            let longest = if due == last_queued { LONGEST_SLEEP } else { RETRY_AFTER };
            sleep(until_next.unwrap_or(longest).min(longest)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    fn schedule(expression: &str, zone: &str) -> CronSchedule {
        CronSchedule {
            name: "job".into(),
            cron: parse_schedule(expression).unwrap(),
            zone: zone.parse().unwrap(),
        }
    }

    fn at(time: &str) -> DateTime<Utc> {
        time.parse().unwrap()
    }

    /// Simulates a server that reads the clock each minute for a day, and returns the local times it fires
    /// at.
    fn firings(expression: &str, zone: &str, from: &str) -> Vec<String> {
        let (schedule, start) = (schedule(expression, zone), at(from));
        let mut fired = vec![start];
        for minute in 0..24 * 60 {
            let now = start + TimeDelta::minutes(minute) + TimeDelta::milliseconds(1500);
            let (due, last) = (schedule.latest(now).unwrap(), fired[fired.len() - 1]);
            if due > last {
                assert_eq!(schedule.next(last), Some(due), "it would have slept past {due}");
                fired.push(due);
            }
        }
        fired[1..].iter().map(|time| schedule.local(*time).format("%H:%M %Z").to_string()).collect()
    }

    const SPRING: &str = "2026-03-28T20:00:00Z";
    const AUTUMN: &str = "2026-10-24T20:00:00Z";

    #[test]
    fn time_in_a_skipped_hour_fires_once_when_the_gap_ends() {
        assert_eq!(firings("30 2 * * *", "Europe/Berlin", SPRING), ["03:00 CEST"]);
        assert_eq!(
            firings("15,45 2,14 * * *", "Europe/Berlin", SPRING),
            ["03:00 CEST", "14:15 CEST", "14:45 CEST"]
        );
        assert_eq!(firings("0 30 2 * * *", "America/New_York", "2026-03-08T00:00:00Z"), ["03:00 EDT"]);
    }

    #[test]
    fn time_in_a_repeated_hour_fires_once() {
        assert_eq!(firings("30 2 * * *", "Europe/Berlin", AUTUMN), ["02:30 CEST"]);
        assert_eq!(firings("30 2,14 * * *", "Europe/Berlin", AUTUMN), ["02:30 CEST", "14:30 CET"]);
        assert_eq!(firings("30 1 * * *", "America/New_York", "2026-11-01T00:00:00Z"), ["01:30 EDT"]);
    }

    #[test]
    fn interval_follows_real_time_through_both_changes() {
        assert_eq!(firings("30 * * * *", "Europe/Berlin", SPRING).len(), 24);
        assert_eq!(firings("30 * * * *", "Europe/Berlin", AUTUMN).len(), 24);
    }

    #[test]
    fn only_the_latest_missed_firing_is_due() {
        let daily = schedule("0 9 * * *", "Asia/Kolkata");
        assert_eq!(daily.latest(at("2026-06-10T03:29:59.999Z")), Some(at("2026-06-09T03:30:00Z")));
        assert_eq!(daily.latest(at("2026-06-10T03:30:00.001Z")), Some(at("2026-06-10T03:30:00Z")));
        assert_eq!(daily.next(at("2026-06-10T03:30:00.001Z")), Some(at("2026-06-11T03:30:00Z")));
    }
}
