//! The operations that a `github` step performs on the issue or pull request of its run.

use async_trait::async_trait;
use sha2::{Digest, Sha256};

use crate::{Client, Error, MAX_COMMENT_BYTES};

/// The longest text that [`ThreadOperations::comment`] takes, which leaves room for its markers.
pub const MAX_NOTE_BYTES: usize = MAX_COMMENT_BYTES - 256;

#[derive(Debug, thiserror::Error)]
pub enum OperationError {
    #[error("GitHub gives this pull request a read-only token")]
    ReadOnlyToken,
    #[error("the `add-labels` input is false")]
    LabelsDisabled,
    #[error("{0}. Give the job `issues: write` and `pull-requests: write` permissions.")]
    MissingPermission(Error),
    #[error(transparent)]
    Request(#[from] Error),
}

impl OperationError {
    /// True if the operation does not apply to this run, so that its step is skipped and does not fail.
    pub fn is_declined(&self) -> bool {
        matches!(self, Self::ReadOnlyToken | Self::LabelsDisabled)
    }
}

/// The operations of the `github` step. `visor test` has an implementation that only records them.
#[async_trait]
pub trait ThreadOperations: Send + Sync {
    async fn add_labels(&self, labels: &[String]) -> Result<(), OperationError>;
    /// Removes labels. A label that is already absent is not an error.
    async fn remove_labels(&self, labels: &[String]) -> Result<(), OperationError>;
    /// Posts `text`, which must be safe Markdown, unless a job for the same event has already posted it.
    async fn comment(&self, text: &str) -> Result<(), OperationError>;
}

/// An issue or pull request on GitHub.
pub struct Thread {
    pub client: Client,
    pub number: u64,
    /// Identifies the event. It stays the same when a job is run again, which prevents a second comment.
    pub event_key: String,
    /// False if the Action's `add-labels` input forbids changing labels.
    pub labels_enabled: bool,
    /// True if GitHub is known to give this job a read-only token, as it does for a fork's pull request.
    pub expect_read_only: bool,
}

impl Thread {
    fn explain(&self, error: Error) -> OperationError {
        match error {
            error if !error.is_refusal() => error.into(),
            _ if self.expect_read_only => OperationError::ReadOnlyToken,
            error => OperationError::MissingPermission(error),
        }
    }

    fn require_labels(&self) -> Result<(), OperationError> {
        if self.labels_enabled { Ok(()) } else { Err(OperationError::LabelsDisabled) }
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
        let digest = Sha256::digest(format!("{}\n{text}", self.event_key));
        let id = format!("visor-note-{}", hex::encode(&digest[..8]));
        let listed = self.client.comments(self.number).await.map_err(|error| self.explain(error))?;
        let posted = self.client.put_comment(self.number, &listed, &id, |_| Some(text.to_owned())).await;
        posted.map(drop).map_err(|error| self.explain(error))
    }
}
