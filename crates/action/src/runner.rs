//! Input from the runner and output to it: variables, the event's file, workflow commands and output files.

mod checkout_dir;
mod console;
mod credentials;
mod inputs;
mod job;
mod outputs;
#[cfg(unix)]
mod ownership;

pub(crate) use checkout_dir::is_checkout;
pub(crate) use console::Console;
pub(crate) use credentials::credentials;
pub use credentials::{GithubLogin, sign_in};
pub use inputs::ActionFlags;
pub(crate) use inputs::Inputs;
pub(crate) use job::WorkflowJob;
pub(crate) use outputs::Outputs;
#[cfg(unix)]
pub(crate) use ownership::restore_ownership;
