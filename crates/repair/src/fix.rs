//! `fix`: from an issue to a patch or a pull request.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use visor_github::{MAX_COMMENT_BYTES, NewPullRequest};

use crate::access::Access;
use crate::checkout::Checkout;
use crate::destination::Destination;
use crate::git::Git;
use crate::identity::Identity;
use crate::topic::Topic;
use crate::verify::Verifier;
use crate::work::Work;
use crate::{Command, Error, Host, Options, Outcome, Request, Target, patch, wording, workflow};

const NO_CHANGE: &str = "the agent changed nothing";

/// A clone that is ready for the agent.
struct Fix<'a> {
    request: &'a Request,
    target: &'a Target,
    host: &'a Host,
    access: Access,
    topic: Topic,
    clone: PathBuf,
    /// The commit that the agent starts from.
    start: String,
    /// Where the branch left the default branch.
    base: String,
    /// `None` for a patch.
    destination: Option<Destination>,
}

pub(crate) async fn run(
    request: &Request,
    target: &Target,
    host: &Host,
    outcome: &mut Outcome,
) -> Result<(), Error> {
    let fix = host.unless_cancelled(Fix::prepare(request, target, host, outcome)).await?;
    let config = workflow::bundled(request, host).await?;
    let mut run = workflow::prepare(config, &fix.clone, fix.access.token.as_ref(), request, host)?;
    (run.subject, run.trigger) = (fix.topic.subject().into(), fix.topic.trigger());
    let work = Arc::new(Work::begin(&fix.clone, &fix.start, &fix.access, host).await?);
    let (mut engine, fault) = (workflow::engine(host), Arc::new(OnceLock::new()));
    engine.register("command", Verifier { work: work.clone(), fault: fault.clone() });
    tracing::info!("{} is at work", request.agent.as_str());
    let result = workflow::execute(engine, run, host).await?;
    let report = workflow::reply(&result, "fix");
    outcome.summary.report = report.as_ref().ok().cloned();

    let collected = match fault.get() {
        Some(fault) => Err(Error::failed(fault)),
        None => work.collect_whole().await,
    };
    if matches!(collected, Err(Error::Failed(_))) {
        outcome.keep_clone();
    }
    collected?;
    let is_changed = !work.files_since(&fix.start).await?.is_empty();
    let unverified = request.options.verify.as_ref().and_then(|_| workflow::reply(&result, "verify").err());
    let ending = match (report, unverified, &fix.destination) {
        (Err(error), ..) => Err(error),
        (_, Some(error), _) => {
            Err(Error::Failed(format!("--verify still fails, so nothing was pushed. {error}")))
        }
        (_, None, None) if is_changed => Ok(()),
        (_, None, None) => Err(Error::failed(NO_CHANGE)),
        (Ok(report), None, Some(destination)) => {
            let published = host.unless_cancelled(fix.publish(&work, destination, &report, is_changed)).await;
            published.map(|url| outcome.summary.pr_url = Some(url))
        }
    };
    if !is_changed || outcome.summary.pr_url.is_some() || host.cancel.is_cancelled() {
        return ending;
    }
    let saved = fix.save(&work, outcome).await;
    ending.and(saved)
}

pub(crate) fn branch_name(number: u64, title: &str, options: &Options) -> String {
    options.branch.clone().unwrap_or_else(|| wording::branch(number, title))
}

pub(crate) fn patch_path(target: &Target, options: &Options, host: &Host) -> PathBuf {
    options.patch.clone().unwrap_or_else(|| host.dir.join(wording::patch_name(target)))
}

/// Refuses the flags that would otherwise fail only once the agent has been paid for.
pub(crate) async fn check_flags(target: &Target, options: &Options, host: &Host) -> Result<(), Error> {
    if let Some(branch) = &options.branch {
        let git = Git::new(host.env.clone(), host);
        if git.run(&["check-ref-format", "--branch", branch]).await.ok().as_ref() != Some(branch) {
            return Err(Error::Usage(format!("git does not take `{branch}` as a branch's name")));
        }
    }
    let patch = host.dir.join(patch_path(target, options, host));
    if options.patch_only && (patch.is_dir() || !patch.parent().is_some_and(Path::is_dir)) {
        return Err(Error::Failed(format!(
            "cannot write {}; name a file in a folder that exists",
            patch.display()
        )));
    }
    Ok(())
}

impl<'a> Fix<'a> {
    async fn prepare(
        request: &'a Request,
        target: &'a Target,
        host: &'a Host,
        outcome: &mut Outcome,
    ) -> Result<Self, Error> {
        let (options, number) = (&request.options, target.number.unwrap_or_default());
        check_flags(target, options, host).await?;
        let access = Access::to(target, host).await?;
        if request.publishes() && access.token.is_none() {
            let advice = "`fix` needs a GitHub token: set GH_TOKEN, run `gh auth login`, or use --patch-only";
            return Err(Error::Usage(advice.to_owned()));
        }
        let topic = Topic::read(&access, number, Command::Fix).await?;
        request.agent.check_key(options, host)?;
        let checkout = Checkout::make(target, &access, options, host, outcome).await?;
        let (git, tip) = (&checkout.git, checkout.head().await?);
        let mut branch = branch_name(number, &topic.issue.title, options);
        let mut destination = None;
        if request.publishes() {
            let found = destination.insert(Destination::find(&access, git, target, branch, options).await?);
            let (url, reference) = (access.git_url(&found.repository), found.reference());
            branch = found.branch.clone();
            if !git.run(&["ls-remote", "--", &url, &reference]).await?.is_empty() {
                checkout.switch_to(&url, &reference, &branch).await?;
            }
        }
        git.run(&["checkout", "--quiet", "-B", &branch]).await?;
        let (start, base) = (checkout.head().await?, git.run(&["merge-base", &tip, "HEAD"]).await?);
        Ok(Self { request, target, host, access, topic, clone: checkout.path, start, base, destination })
    }

    /// Writes the patch or, failing that, keeps the clone.
    async fn save(&self, work: &Work, outcome: &mut Outcome) -> Result<(), Error> {
        let path = self.write_patch(work).await.inspect_err(|_| outcome.keep_clone())?;
        outcome.summary.patch = Some(path.to_string_lossy().into_owned());
        Ok(())
    }

    /// Returns the patch's path. Only a file that the user named is overwritten.
    async fn write_patch(&self, work: &Work) -> Result<PathBuf, Error> {
        let options = &self.request.options;
        let (path, text) = (patch_path(self.target, options, self.host), work.patch().await?);
        let written = match options.patch {
            Some(_) => std::fs::write(self.host.dir.join(&path), text).map(|()| path.clone()),
            None => patch::save_without_overwriting(&path, &text),
        };
        written.map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))
    }

    /// Returns the address of the pull request.
    async fn publish(
        &self,
        work: &Work,
        to: &Destination,
        report: &str,
        is_changed: bool,
    ) -> Result<String, Error> {
        let Self { access, host, topic: Topic { issue, .. }, .. } = self;
        let (title, issue_url) =
            (wording::title(issue.number, &issue.title), self.target.issue_url(&access.server));
        let mut commit = self.start.clone();
        if is_changed {
            let message = format!("{title}\n\nRevisor-Run: {issue_url}");
            commit = work.commit(&message, &Identity::of_user(access, host).await?).await?;
            tracing::info!("pushing {} to {}", to.branch, to.repository);
            work.push(&access.signed_in_git(host), &access.git_url(&to.repository), &to.reference()).await?;
        }
        // An earlier run may have pushed the branch and failed to open its pull request.
        let files = work.files_since(if to.earlier.is_some() { &self.start } else { &self.base }).await?;
        let verify = self.request.options.verify.as_deref().map(|command| host.masker.mask(command));
        let account =
            (!files.is_empty()).then(|| wording::account(&commit, report, &files, verify.as_deref()));
        if let Some(number) = to.earlier {
            self.update(work, number, &to.branch, &title, account).await?;
            return Ok(self.pull_url(number));
        }
        let account = account.ok_or_else(|| Error::failed(NO_CHANGE))?;
        let body = format!("{}\n\n{account}", wording::opening(&issue_url, &to.branch));
        let pull = NewPullRequest {
            title: &title,
            body: &body,
            from: &to.repository,
            branch: &to.branch,
            base: &to.base,
        };
        let opened = access.client.open_pull_request(&pull).await;
        let failure =
            |error| Error::Failed(format!("{} is pushed, but has no pull request: {error}", to.branch));
        Ok(self.pull_url(opened.map_err(failure)?))
    }

    /// Only adds to the description, and changes a title only if it is still one of ours.
    async fn update(
        &self,
        work: &Work,
        number: u64,
        branch: &str,
        title: &str,
        account: Option<String>,
    ) -> Result<(), Error> {
        let client = &self.access.client;
        let now = client.pull_request(number).await?.issue;
        let is_ours = now.body.contains(&wording::title_note(&now.title))
            || work.has_subject(&self.base, &now.title).await?;
        let title = (is_ours && now.title != title).then_some(title);
        let (server, is_changed) = (&self.access.server, account.is_some());
        let opening = wording::opening(&self.target.issue_url(server), branch);
        let is_marked = wording::is_about(&now.body, self.target, server) || now.body.contains(&opening);
        let additions =
            [(is_changed && !is_marked).then_some(opening), account, title.map(wording::title_note)];
        let additions: Vec<_> = additions.into_iter().flatten().collect();
        if additions.is_empty() {
            tracing::info!("{NO_CHANGE}");
            return Ok(());
        }
        let body = format!("{}\n\n{}", now.body, additions.join("\n\n"));
        let body = (body.len() <= MAX_COMMENT_BYTES).then_some(body.as_str());
        if body.is_none() {
            tracing::warn!("the pull request's description is full, so this run is not added to it");
        }
        match client.update_pull_request(number, title, body).await {
            Err(error) if !is_changed => tracing::warn!("the pull request keeps its title: {error}"),
            updated => updated?,
        }
        Ok(())
    }

    fn pull_url(&self, number: u64) -> String {
        format!("{}/{}/pull/{number}", self.access.server, self.target.repository())
    }
}
