//! The course of a job, from its event to the plan that it runs.

use tokio_util::sync::CancellationToken;
use visor_config::{Config, Event};
use visor_expr::Evaluator;
use visor_github::{Client, RetryPolicy, Settings};
use visor_host::{Environment, Masker};

use crate::checkout::Checkout;
use crate::console::Console;
use crate::error::{Doing, Error};
use crate::inputs::{self, Flags, Inputs};
use crate::job::Job;
use crate::occasion::{Cause, Occasion};
use crate::outputs::Outputs;
use crate::review::Assignment;
use crate::route::{Request, route};
use crate::selection::Selector;
use crate::{config, conversation, outcome, review, self_edits, step_env};

const NO_CREDENTIALS: &str =
    "no credentials: set `github-token` or GITHUB_TOKEN, or `app-id` and `private-key`";

/// What the process provides.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    pub env: &'a Environment,
    pub masker: &'a Masker,
    pub evaluator: &'a Evaluator,
    pub cancel: &'a CancellationToken,
    pub console: &'a Console,
}

impl Host<'_> {
    /// Runs work that has nothing to clean up, and drops it if the job is cancelled.
    pub async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.cancel.run_until_cancelled(work).await.unwrap_or(Err(Error::Cancelled))
    }
}

/// A job that has signed in.
pub(crate) struct Session<'a> {
    pub host: Host<'a>,
    pub inputs: &'a Inputs,
    pub job: &'a Job,
    pub client: Client,
    pub checkout: Checkout,
    /// The variables of steps.
    pub step_env: Environment,
}

/// Does what the event asks. An error fails the job.
pub(crate) async fn handle(host: Host<'_>, flags: &Flags, outputs: &mut Outputs) -> Result<(), Error> {
    let inputs = Inputs::read(host.env, flags)?;
    let job = Job::read(host.env)?;
    outputs.describe_event(&job.event);
    let request = match route(&job.event, inputs.auto_review) {
        Ok(request) => request,
        Err(reason) => {
            host.console.text(&format!("Nothing to do: {reason}."));
            return Ok(());
        }
    };
    let session = host.unless_cancelled(Session::open(host, flags, &inputs, &job)).await?;
    let result = session.serve(request, outputs).await;
    outcome::print_withheld(host.console, &session.client.withheld_writes().await);
    result
}

impl<'a> Session<'a> {
    async fn open(host: Host<'a>, flags: &Flags, inputs: &'a Inputs, job: &'a Job) -> Result<Self, Error> {
        let settings = Settings {
            api_url: job.api_url.clone(),
            graphql_url: job.graphql_url.clone(),
            repository: job.repository.clone(),
            credentials: inputs::credentials(host.env, flags)?
                .ok_or_else(|| Error::Setup(NO_CREDENTIALS.into()))?,
            masker: host.masker.clone(),
            publish: inputs.publish,
            retry: RetryPolicy::default(),
        };
        let client = Client::connect(settings).await.doing("sign in to GitHub")?;
        let token = client.token().await.doing("sign in to GitHub")?;
        let step_env = step_env::signed_in(host.env, &job.server_url, &token);
        // The container's user does not own the mounted checkout.
        let step_env = step_env.with_git_settings([("safe.directory", "*")]);
        let checkout = Checkout::open(job, client.clone(), &step_env, host.cancel.clone()).await;
        Ok(Self { host, inputs, job, client, checkout, step_env })
    }

    async fn serve(&self, request: Request<'_>, outputs: &mut Outputs) -> Result<(), Error> {
        match self.host.unless_cancelled(self.assign(request)).await? {
            Ok(assignment) => review::carry_out(self, assignment, outputs).await,
            Err(reason) => {
                self.host.console.text(&format!("No step runs: {reason}."));
                Ok(())
            }
        }
    }

    /// A pull request whose own configuration leaves no step to run must not go by in silence.
    async fn flag_emptied_config(
        &self,
        occasion: &Occasion,
        config: &Config,
        event: Event,
    ) -> Result<(), Error> {
        if occasion.pull().is_some()
            && event != Event::PrClosed
            && let Some(notice) = self_edits::notice(occasion, config, &occasion.change(self).await?)
        {
            self.host.console.warning(&notice);
            self_edits::announce(self, occasion, &notice).await;
        }
        Ok(())
    }

    /// The steps to run, or why there are none.
    async fn assign(&self, request: Request<'_>) -> Result<Result<Assignment, String>, Error> {
        let Some(occasion) = Occasion::resolve(self, request).await? else {
            return Ok(Err("no open pull request has that workflow run's commit as its head".to_owned()));
        };
        let loader = config::loader(self, &occasion).await?;
        let selector = config::load(self, &loader).await.map(|config| Selector::new(config, self.inputs));
        let mut caveats = Vec::new();
        let plan = match &occasion.cause {
            Cause::Command(comment, command) => {
                match conversation::answer(self, &occasion, comment, command, selector).await? {
                    Ok(plan) => plan,
                    Err(reason) => return Ok(Err(reason)),
                }
            }
            Cause::Event(trigger) => {
                let (plan, unknown) =
                    selector?.for_event(*trigger, &self.inputs.checks).map_err(Error::Config)?;
                caveats.extend(
                    unknown.iter().map(|name| format!("`{name}` in the `checks` input names no step.")),
                );
                if plan.steps().next().is_none() {
                    plan.notes().iter().for_each(|note| self.host.console.text(note));
                    self.flag_emptied_config(&occasion, plan.config(), *trigger).await?;
                    return Ok(Err(format!("none is selected for `{trigger}`")));
                }
                plan
            }
        };
        Ok(Ok(Assignment { occasion, plan, config_files: loader.files, caveats }))
    }
}
