//! Reads a pull request, an issue or a commit from GitHub, as the input of a run.
//!
//! The Action and `visor review <pull request>` both go through [`Topic::load`], so they see the same change,
//! the same conversation and the same dismissals.

mod base_commit;
mod change;
mod checkout;
mod commits;
mod earlier;
mod error;
mod linked_issues;
mod outage;
mod payload;
mod sign_in;
mod topic;
mod trial_merge;

pub use checkout::GithubCheckout;
pub use error::GithubReadError;
pub use outage::{is_outage, outlasting_outage};
pub use payload::{issue_details, trigger_of_payload};
pub use sign_in::{signed_in, signed_in_to_checkout};
pub use topic::{Topic, TopicKind, comment_for_steps};

/// Runs `work`, which reads files or git's objects, on a thread where it may block.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
}
