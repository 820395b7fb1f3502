//! A stored run: its status, its times and its result.

use std::str::FromStr;

use chrono::{DateTime, SecondsFormat, Utc};
use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use strum::{Display, IntoStaticStr, VariantArray};

use super::StoreResult;

/// The columns of a [`RunRow`] except the last, `result`, which is large and is left out of lists.
pub(super) const RUN_COLUMNS: &str =
    "id, event, source, status, attempts, created_at, scheduled_for, started_at, finished_at, error";

type Millis = Option<i64>;
pub(super) type RunRow =
    (String, String, String, String, i64, i64, Millis, Millis, Millis, Option<String>, Option<String>);

/// A run, as `GET /runs/<id>` and `visor runs` show it.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    pub id: String,
    pub event: RunEventKind,
    /// The endpoint's path, the scheduled step, or `cron:ID`.
    pub source: String,
    pub status: RunStatus,
    pub attempts: u64,
    #[serde(serialize_with = "rfc3339")]
    pub created_at: DateTime<Utc>,
    /// For a scheduled run, the time at which it was due.
    #[serde(serialize_with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub scheduled_for: Option<DateTime<Utc>>,
    /// When the run's latest attempt began.
    #[serde(serialize_with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub started_at: Option<DateTime<Utc>>,
    #[serde(serialize_with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The document of `--output json`, with secrets masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display, IntoStaticStr)]
#[serde(into = "&str")]
pub enum RunEventKind {
    #[strum(serialize = "webhook_received")]
    Webhook,
    #[strum(serialize = "schedule")]
    Schedule,
}

/// The status of a run. The database, the JSON and the metrics all use its lower-case name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "lowercase")]
pub enum RunStatus {
    Queued,
    Running,
    Passed,
    Failed,
    /// The run is not tried again, because the server process died during each of its attempts.
    Abandoned,
}

#[derive(Debug, thiserror::Error)]
#[error("unknown status `{0}`: use queued, running, passed, failed, abandoned")]
pub struct UnknownRunStatus(String);

impl RunRecord {
    pub(super) fn from_row(row: RunRow) -> StoreResult<Self> {
        let (id, event, source, status, attempts, created, scheduled, started, finished, error, result) = row;
        let time = |millis: Millis| millis.and_then(DateTime::from_timestamp_millis);
        Ok(Self {
            id,
            event: RunEventKind::from_column(&event),
            source,
            status: status.parse()?,
            attempts: attempts.unsigned_abs(),
            created_at: time(Some(created)).unwrap_or_default(),
            scheduled_for: time(scheduled),
            started_at: time(started),
            finished_at: time(finished),
            error,
            result: result.map(|text| parse_deep(&text).unwrap_or(Value::String(text))),
        })
    }
}

/// Parses JSON that may be nested deeper than serde_json allows, by reading the outer levels one by one.
/// A step's output can already be at that limit, and the result wraps it in more levels.
fn parse_deep(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|error| match text.trim_start().chars().next() {
        Some('[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            items.into_iter().map(|item| parse_deep(item.get())).collect()
        }
        Some('{') => {
            let fields: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
            fields.into_iter().map(|(key, field)| parse_deep(field.get()).map(|field| (key, field))).collect()
        }
        _ => Err(error),
    })
}

impl RunEventKind {
    pub(super) fn from_column(event: &str) -> Self {
        if event == Self::Schedule.to_string() { Self::Schedule } else { Self::Webhook }
    }
}

impl FromStr for RunStatus {
    type Err = UnknownRunStatus;

    fn from_str(name: &str) -> Result<Self, UnknownRunStatus> {
        let known = Self::VARIANTS.iter().find(|status| status.to_string().eq_ignore_ascii_case(name.trim()));
        known.copied().ok_or_else(|| UnknownRunStatus(name.to_owned()))
    }
}

fn rfc3339<T: Into<Option<DateTime<Utc>>> + Copy, S: Serializer>(time: &T, to: S) -> Result<S::Ok, S::Error> {
    (*time).into().map(|time| time.to_rfc3339_opts(SecondsFormat::Millis, true)).serialize(to)
}
