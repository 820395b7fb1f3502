//! `review` and `debug`, which only read.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use visor::{Job, Loader, Project, Provider, Run, Source, StepError, StepOutput};
use visor_change::Repository;
use visor_engine::{Place, SkipReason, Subject};
use visor_github::PullRequest;
use visor_host::{FileSource, Folder};

use crate::access::{self, Access};
use crate::checkout::Checkout;
use crate::confine::{WITHHELD_TYPES, confine};
use crate::topic::Topic;
use crate::{Agent, Command, Error, Host, Kind, Outcome, Request, Target, workflow};

const ONLY_READS: &str = "a review by address only reads, so it runs no program and calls no service";

/// Stands in for the step types that could change something elsewhere.
struct Withheld;

#[async_trait]
impl Provider for Withheld {
    async fn run(&self, _job: &Job) -> Result<StepOutput, StepError> {
        Err(SkipReason::Unavailable(ONLY_READS.to_owned()).into())
    }
}

/// A pull request's change, and the files on both sides of it.
struct Sides {
    subject: Subject,
    head: Arc<dyn FileSource>,
    base: Arc<dyn FileSource>,
}

impl Sides {
    /// Switches `checkout` to the head of `pull`, which is what `topic` is about.
    async fn check_out(topic: &Topic, pull: &PullRequest, checkout: &Checkout) -> Result<Self, Error> {
        let number = pull.issue.number;
        checkout
            .switch_to("origin", &format!("refs/pull/{number}/head"), &format!("revisor-pr-{number}"))
            .await?;
        let repository = Repository::discover(&checkout.path).map_err(Error::failed)?;
        let repository = repository.ok_or_else(|| Error::failed("the clone is no git repository"))?;
        let tip = format!("refs/remotes/origin/{}", pull.base.name);
        let tip = if repository.has_commit(&tip) { &tip } else { &pull.base.sha };
        // Once a pull request is merged, the branch's tip holds its commits too.
        let is_open = pull.issue.state == "open";
        let before = if is_open || !repository.has_commit(&pull.base.sha) { tip } else { &pull.base.sha };
        let change = repository.between(before, "HEAD").map_err(Error::failed)?;
        let history = Some(repository.history(before, "HEAD").map_err(|error| error.to_string()));
        Ok(Self {
            subject: Subject {
                change: Arc::new(change),
                history,
                from_fork: pull.is_from_fork(),
                ..topic.subject()
            },
            head: repository.files_at("HEAD").map_err(Error::failed)?,
            base: repository.files_at(tip).map_err(Error::failed)?,
        })
    }
}

/// Answers a question about the user's own directory.
pub(crate) async fn debug_here(request: &Request, host: &Host, outcome: &mut Outcome) -> Result<(), Error> {
    outcome.summary.temp_path = host.dir.to_string_lossy().into_owned();
    let config = workflow::bundled(request, host).await?;
    let mut run = workflow::prepare(config, &host.dir, None, request, host)?;
    run.code = Arc::new(Folder::new(Project::open(&host.dir, host.env.clone()).root()));
    debug(run, host, outcome).await
}

pub(crate) async fn run(
    request: &Request,
    target: &Target,
    host: &Host,
    outcome: &mut Outcome,
) -> Result<(), Error> {
    let (access, topic, checkout, sides) =
        host.unless_cancelled(fetch(request, target, host, outcome)).await?;
    let is_usual_review = request.command == Command::Review && request.agent == Agent::Builtin;
    let config = match &sides {
        Some(sides) if is_usual_review => {
            let loader =
                Loader::new(sides.base.clone(), access::signed_out(&host.env, access.token.as_ref()));
            let mut config = workflow::load(&loader, Source::Discover, host).await?;
            confine(&mut config);
            config
        }
        _ => workflow::bundled(request, host).await?,
    };
    let mut run = workflow::prepare(config, &checkout.path, access.token.as_ref(), request, host)?;
    if let Some(topic) = &topic {
        (run.subject, run.trigger) = (topic.subject().into(), topic.trigger());
    }
    if let Some(Sides { subject, head, base }) = sides {
        (run.subject, run.code, run.files, run.base) = (subject.into(), head, base.clone(), Some(base));
    }
    if is_usual_review {
        run.programs.place = Place::Forbidden(ONLY_READS.to_owned());
        run.cache = host.cache.clone();
    }
    match request.command {
        Command::Review => review(run, host, outcome).await,
        _ => debug(run, host, outcome).await,
    }
}

async fn fetch(
    request: &Request,
    target: &Target,
    host: &Host,
    outcome: &mut Outcome,
) -> Result<(Access, Option<Topic>, Checkout, Option<Sides>), Error> {
    let access = Access::to(target, host).await?;
    let topic = match target.number {
        Some(number) => Some(Topic::read(&access, number, request.command).await?),
        None => None,
    };
    let checkout = Checkout::make(target, &access, &request.options, host, outcome).await?;
    let mut sides = None;
    if let Some(topic) = &topic
        && let Some(pull) = &topic.pull
    {
        outcome.summary.target = Some(Target { kind: Kind::Pull, ..target.clone() });
        sides = Some(Sides::check_out(topic, pull, &checkout).await?);
    }
    Ok((access, topic, checkout, sides))
}

async fn review(run: Run, host: &Host, outcome: &mut Outcome) -> Result<(), Error> {
    let (code, mut engine) = (run.code.clone(), workflow::engine(host));
    engine.register_for(&WITHHELD_TYPES, Withheld);
    let result = workflow::execute(engine, run, host).await?;
    let skipped = result.steps.iter().filter_map(|step| match &step.outcome {
        visor::Outcome::Skipped(reason) => Some(json!({"step": step.name, "reason": reason.to_string()})),
        _ => None,
    });
    outcome.summary.skipped = skipped.collect();
    outcome.summary.findings = Some(result.findings().cloned().collect());
    outcome.review = Some((result.report(), code));
    outcome.summary.verdict = Some(result.verdict().as_str());
    result.steps.iter().try_for_each(|step| workflow::check(step))?;
    // A review that does not pass is still a result, so the summary has no `error`.
    outcome.summary.exit_code = u8::from(!result.passed());
    Ok(())
}

async fn debug(run: Run, host: &Host, outcome: &mut Outcome) -> Result<(), Error> {
    let result = workflow::execute(workflow::engine(host), run, host).await?;
    outcome.summary.report = Some(workflow::reply(&result, "debug")?);
    Ok(())
}
