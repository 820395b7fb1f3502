//! What steps may do to the issue or pull request of a run.

use async_trait::async_trait;
use sha2::{Digest, Sha256};

use crate::{Client, Error, MAX_COMMENT_BYTES};

/// The longest text that [`ThreadOperations::comment`] takes, which leaves room for its markers.
pub const MAX_NOTE_BYTES: usize = MAX_COMMENT_BYTES - 256;

/// Why an operation was not performed.
#[derive(Debug, thiserror::Error)]
pub enum OperationError {
    /// It does not apply to this run, which is no fault.
    #[error("{0}")]
    Declined(String),
    /// GitHub refused it or could not be reached.
    #[error("{0}")]
    Failed(String),
}

impl OperationError {
    /// True if the operation does not apply to this run, so that its step is skipped and does not fail.
    pub fn is_declined(&self) -> bool {
        matches!(self, Self::Declined(_))
    }
}

impl From<Error> for OperationError {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// The operations behind the `github` step.
#[async_trait]
pub trait ThreadOperations: Send + Sync {
    /// Adds labels.
    async fn add_labels(&self, labels: &[String]) -> Result<(), OperationError>;
    /// Removes labels. An absent one is no error.
    async fn remove_labels(&self, labels: &[String]) -> Result<(), OperationError>;
    /// Posts Markdown that is already safe, unless the same event has posted it before.
    async fn comment(&self, text: &str) -> Result<(), OperationError>;
}

/// An issue or pull request on GitHub.
pub struct Thread {
    /// The connection.
    pub client: Client,
    /// The or pull request's number.
    pub number: u64,
    /// Names the event, and is the same when a job is run again.
    pub occasion: String,
    /// Whether labels may be changed.
    pub labels_enabled: bool,
    /// Whether GitHub is known to give this job a read-only token, as it does forks.
    pub expect_read_only: bool,
}

impl Thread {
    fn explain(&self, error: Error) -> OperationError {
        if !error.is_refusal() {
            error.into()
        } else if self.expect_read_only {
            OperationError::Declined("GitHub gives this pull request a read-only token".to_owned())
        } else {
            OperationError::Failed(format!(
                "{error}. Give the job `issues: write` and `pull-requests: write` permissions."
            ))
        }
    }

    fn require_labels(&self) -> Result<(), OperationError> {
        if self.labels_enabled {
            Ok(())
        } else {
            Err(OperationError::Declined("the `add-labels` input is false".to_owned()))
        }
    }
}

#[async_trait]
impl ThreadOperations for Thread {
    async fn add_labels(&self, labels: &[String]) -> Result<(), OperationError> {
        self.require_labels()?;
        self.client.add_labels(self.number, labels).await.map_err(|error| self.explain(error))
    }

    async fn remove_labels(&self, labels: &[String]) -> Result<(), OperationError> {
        self.require_labels()?;
        for label in labels {
            self.client.remove_label(self.number, label).await.map_err(|error| self.explain(error))?;
        }
        Ok(())
    }

    async fn comment(&self, text: &str) -> Result<(), OperationError> {
        let digest = Sha256::digest(format!("{}\n{text}", self.occasion));
        let id = format!("visor-note-{}", hex::encode(&digest[..8]));
        let listed = self.client.comments(self.number).await.map_err(|error| self.explain(error))?;
        let posted = self.client.put_comment(self.number, &listed, &id, |_| Some(text.to_owned())).await;
        posted.map(drop).map_err(|error| self.explain(error))
    }
}
