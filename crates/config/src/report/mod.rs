//! Collects the mistakes found while loading, and turns them into messages with a file and a line.

mod diagnostic;
mod notes;
mod site;

pub use diagnostic::{Diagnostic, Level, LoadError};
pub(crate) use notes::{Impact, Notes};
pub(crate) use site::NoteSite;
