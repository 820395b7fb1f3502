//! What earlier runs found, and what people dismissed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use visor_change::Change;

use crate::Finding;

/// What is remembered of a pull request's earlier reviews.
///
/// To be recognised again, a stored finding needs its `id`, `anchor`, `rule_id` and the start of its `message`.
#[derive(Debug, Clone, Default)]
pub struct PriorReview {
    pub dismissed: Vec<Dismissal>,
    /// By the step's name.
    pub steps: BTreeMap<String, PriorStep>,
    /// Why the earlier reviews could not be read. Their findings may then be open without anyone knowing.
    pub unreadable: Option<String>,
}

/// A finding that a person has ended for good.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dismissal {
    pub finding: Finding,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// One step's last result.
#[derive(Debug, Clone, Default)]
pub struct PriorStep {
    /// Its findings that nothing has ended. They lend their ids to the same problems.
    pub open: Vec<OpenFinding>,

    /// Stands for the models that made its last complete review. Others start afresh.
    pub reviewer: Option<String>,
    /// The step's data, such as the overview.
    pub output: Option<Value>,
    /// The commit that it last reviewed completely.
    pub commit: String,
    /// What has changed since that commit. Without it, everything is to be reviewed again.
    pub since: Option<Arc<Change>>,
}

/// A finding of an earlier run that nothing has ended. Comments store it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    /// The commit that its lines refer to.
    pub commit: String,
    /// What was found.
    pub finding: Finding,
    /// Its step failed for it, and so does not pass while it is open.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocks: bool,
    /// Its code is as it was when it was found, and its lines are those of the commit under review.
    #[serde(skip)]
    pub is_unchanged: bool,
}

impl OpenFinding {
    /// Whether only a dismissal or a marker can end it: a leaked secret, or a model's on unchanged code.
    pub fn is_lasting(&self) -> bool {
        self.finding.secret.is_some() || (self.is_unchanged && self.finding.needs_evidence_to_end())
    }

    #[deprecated(note = "use is_lasting")]
    pub fn stands(&self) -> bool {
        self.is_lasting()
    }

    /// The finding's id. Every finding that is remembered has one.
    pub fn id(&self) -> &str {
        self.finding.id.as_deref().unwrap_or_default()
    }
}

/// How a run ended an earlier finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// The step looked again, and the problem is gone.
    Fixed,
    /// A marker hides it, or its file is no longer the step's concern.
    Waived,
}
