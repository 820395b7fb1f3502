//! Mistakes: noted while loading, then located and shown.

mod diagnostic;
mod notes;
mod site;

pub use diagnostic::{Diagnostic, Level, LoadError};
pub(crate) use notes::{Impact, Notes};
pub(crate) use site::Site;
