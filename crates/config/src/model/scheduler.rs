//! The schedules on which `visor serve` runs steps.

use chrono_tz::{TZ_VARIANTS, Tz};
use croner::parser::{CronParser, FixedTimeRule};
use croner::{Cron, errors::CronError};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

use super::{Config, Object};
use crate::suggest;

/// Schedules for `visor serve`, in addition to the `schedule` of single steps.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Scheduler")]
pub struct SchedulerConfig {
    /// `false` switches every entry of `cron` off.
    pub enabled: Option<bool>,
    /// The time zone of the schedules that do not name their own.
    #[serde(deserialize_with = "time_zone")]
    #[schemars(with = "String")]
    pub default_timezone: Option<Tz>,
    /// The schedules by id.
    pub cron: IndexMap<String, CronJob>,
}

/// An entry of `scheduler.cron`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct CronJob {
    /// The cron expression that says when the step runs.
    ///
    /// See [`parse_schedule`].
    pub schedule: String,
    /// The name of the step to run on this schedule.
    pub workflow: String,
    /// The values that steps read as `inputs` in a run of this schedule.
    #[serde(default)]
    pub inputs: Object,
    /// `false` switches this schedule off.
    pub enabled: Option<bool>,
    /// The time zone in which `schedule` is read.
    #[serde(default, deserialize_with = "time_zone")]
    #[schemars(with = "String")]
    pub timezone: Option<Tz>,
    /// What the schedule is for.
    pub description: Option<String>,
}

impl Config {
    /// Lists the entries of `scheduler.cron` that are switched on, with their ids.
    pub fn cron_jobs(&self) -> impl Iterator<Item = (&String, &CronJob)> {
        let is_on = self.scheduler.enabled != Some(false);
        self.scheduler.cron.iter().filter(move |(_, job)| is_on && job.enabled != Some(false))
    }

    /// True if any step has a `schedule`, or any entry of `scheduler.cron` is switched on.
    pub fn has_schedules(&self) -> bool {
        self.cron_jobs().next().is_some() || self.steps.values().any(|step| step.schedule.is_some())
    }
}

/// Reads a cron expression of five fields, or of six with the seconds first.
pub fn parse_schedule(schedule: &str) -> Result<Cron, ScheduleError> {
    // By the library's default, `30 2,14 * * *` would fire twice in the hour that daylight saving repeats.
    let parser = CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard);
    parser.build().parse(schedule).map_err(ScheduleError)
}

/// An invalid cron expression. Its message is the cron library's, without the prefix "Component error".
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.to_string().replace("Component error: ", ""))]
pub struct ScheduleError(CronError);

fn time_zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Tz>, D::Error> {
    let name = String::deserialize(deserializer)?;
    let zone = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(name.trim()));
    zone.map(|zone| Some(*zone)).ok_or_else(|| {
        let help = suggest::did_you_mean(&name, TZ_VARIANTS.iter().map(|zone| zone.name()))
            .unwrap_or_else(|| "use a name such as `Europe/Berlin` or `UTC`".to_owned());
        D::Error::custom(format_args!("unknown time zone `{name}`; {help}"))
    })
}
