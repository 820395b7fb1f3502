//! The front end of `review`, `debug` and `fix`: from an address on GitHub to a report, a patch or a
//! pull request. An agent works in a temporary clone, as a step of a bundled workflow.

mod access;
mod agent;
mod checkout;
mod confine;
mod destination;
mod dry_run;
mod error;
mod fix;
mod git;
mod identity;
mod inspect;
mod outcome;
mod patch;
mod request;
mod submodules;
mod target;
mod topic;
mod verify;
mod wording;
mod work;
mod workflow;

pub use agent::{Agent, Sandbox};
pub use error::Error;
pub use outcome::{Outcome, Summary};
pub use request::{Command, Host, Options, Request};
pub use target::{Kind, Target};

/// Carries out `request`. What it has produced is in `outcome`, after a failure too.
pub async fn run(request: &Request, host: &Host, outcome: &mut Outcome) -> Result<(), Error> {
    outcome.summary.target = request.target.clone();
    if request.options.dry_run {
        return dry_run::plan(request, host, outcome).await;
    }
    visor_change::OwnedDir::remove_leftovers(&checkout::parent(&request.options, host));
    request.agent.check_installed(&request.options, host)?;
    match (&request.target, request.command) {
        (None, _) => inspect::debug_here(request, host, outcome).await,
        (Some(target), Command::Fix) => fix::run(request, target, host, outcome).await,
        (Some(target), _) => inspect::run(request, target, host, outcome).await,
    }
}
