//! Runs Visor as a GitHub Action: reads the event and the inputs, decides what to trust, drives the
//! engine, and says whether the job succeeded.

mod change;
mod checkout;
mod command;
mod config;
mod console;
mod conversation;
mod dismissal;
mod error;
mod inputs;
mod job;
mod local_sign_in;
mod occasion;
mod outcome;
mod outputs;
#[cfg(unix)]
mod ownership;
mod preparation;
mod prior;
mod replies;
mod review;
mod route;
mod selection;
mod self_edits;
mod session;
mod step_env;
mod target;
mod trust;

use std::io::Write;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use visor_expr::Evaluator;
use visor_host::{Environment, Masker};

use crate::console::Console;
use crate::error::Error;
pub use crate::inputs::Flags;
pub use crate::local_sign_in::sign_in;
use crate::outputs::Outputs;

/// The runner kills a cancelled job after 7.5 seconds.
const WIND_DOWN: Duration = Duration::from_millis(6800);

/// What the binary hands over.
pub struct Invocation {
    /// The job's variables, inputs included.
    pub env: Environment,
    /// Shared with the log, which must hide the tokens that the Action obtains.
    pub masker: Masker,
    /// Runs JavaScript and templates.
    pub evaluator: Evaluator,
    /// Flags, which outrank inputs.
    pub flags: Flags,
    /// Fires when the job is cancelled.
    pub cancel: CancellationToken,
    /// Where the runner reads workflow commands.
    pub stdout: Box<dyn Write + Send>,
}

/// Handles the workflow's event, and returns whether the job succeeded.
pub async fn run(invocation: Invocation) -> bool {
    let Invocation { env, masker, evaluator, flags, cancel, stdout } = invocation;
    // File times come from a coarser clock than this one, and can lag it.
    #[cfg(unix)]
    let began = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed() - 1;
    masker.add_environment(&env);
    let console = Console::new(stdout, masker.clone());
    let mut outputs = Outputs::default();
    let host = session::Host {
        env: &env,
        masker: &masker,
        evaluator: &evaluator,
        cancel: &cancel,
        console: &console,
    };

    let out_of_time = async {
        cancel.cancelled().await;
        tokio::time::sleep(WIND_DOWN).await;
    };
    let result = tokio::select! {
        result = session::handle(host, &flags, &mut outputs) => result,
        () = out_of_time => Err(Error::Cancelled),
    };
    if let Err(error) = &result {
        console.error(&error.to_string());
        outputs.set_error(error, &masker);
    }
    outputs.write(&env, &masker).iter().for_each(|problem| console.warning(problem));
    #[cfg(unix)]
    if let Some(workspace) = env.non_empty("GITHUB_WORKSPACE") {
        ownership::hand_over(workspace.as_ref(), began);
    }
    result.is_ok()
}
