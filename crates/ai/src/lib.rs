//! Model clients, with retries, fallbacks, a tool loop and checked replies.
//!
//! A [`Route`] says which models to try, a [`Conversation`] holds what was said, and [`Models::ask`]
//! carries it on until there is a whole, valid [`Answer`] or an [`AiError`]. The wire formats are written
//! here, not taken from a client library, because replies must be bounded in size and sent back exactly as
//! they came.

mod account;
mod agent;
mod conversation;
mod dialogue;
mod error;
mod features;
mod mock;
mod models;
mod price;
mod provider;
mod retry;
mod route;
mod schema;
mod session;
mod shortened;
mod sigv4;
mod size;
mod span;
mod tools;
mod transport;
mod usage;
mod wire;

pub use agent::{Agent, ClaudeOptions, Program};
pub use conversation::{Conversation, ToolCall};
pub use dialogue::{Answer, Question};
pub use error::{AiError, Cause, Failure};
pub use models::Models;
pub use price::list_price;
pub use route::{Choice, Route, is_provider};
pub use schema::AnswerSchema;
pub use session::{Session, Sessions};
pub use size::{BYTES_PER_TOKEN, fitting_start, sent_size};
pub use tools::{Redactor, RepositoryTools, ToolHost, ToolSpec, is_allowed};
pub use usage::{Activity, Usage};

#[cfg(test)]
mod tests;
