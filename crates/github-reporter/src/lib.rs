//! Publishes a run on GitHub: a check run for each step, annotations, and a comment for each group.
//!
//! What a comment should say is a pure function of the results and of what it said before. One
//! writer sends the difference, and reports what GitHub would not take so that the job can show it.

mod annotations;
mod checks;
mod comments;
mod dismissal;
mod ending;
mod entry;
mod history;
mod memory;
mod merge;
mod page;
mod problems;
mod publication;
mod publisher;
mod reporter;
mod rivals;
mod stored;
mod suggestions;
mod target;
#[cfg(test)]
mod tests;

pub use comments::{render as render_state, reply_id};
pub use dismissal::Decision;
pub use memory::{Memory, Touched};
pub use publication::Publication;
pub use publisher::Publisher;
pub use reporter::GithubReporter;
pub use stored::{State, read as read_state};
pub use target::{CheckNaming, Conversation, Target};
