//! A stateful GitHub on loopback, over a real git repository, that refuses what the real one refuses.
//!
//! It knows one public repository and the operations that Visor uses. An App's JWT is checked for its
//! issuer and dates, but not its signature. Git itself is served from the file system.

mod auth;
mod checks;
mod code;
mod contributions;
mod events;
mod faults;
mod reviews;
mod routes;
mod server;
mod state;
mod threads;
mod views;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

pub use self::events::WorkflowEvent;
pub use self::faults::{Fault, Hold, Requests};
pub use self::reviews::{LineComment, Review};
pub use self::routes::Operation;
pub use self::state::{Annotation, CheckRun, Comment, Exchange, Rules};
use self::state::{Pull, State, Thread};
use crate::Repo;

/// The repository `acme/widgets`, with its issues, pull requests and check runs. Stops when dropped.
pub struct FakeGitHub {
    repo: Repo,
    state: Arc<Mutex<State>>,
    _stop: oneshot::Sender<()>,
}

impl FakeGitHub {
    /// The repository's full name.
    pub const REPOSITORY: &str = "acme/widgets";
    /// Has admin access.
    pub const OWNER: &str = "ada";
    /// Has write access.
    pub const MEMBER: &str = "mia";
    /// May only read, and so opens pull requests from a fork.
    pub const OUTSIDER: &str = "otto";
    /// The author of what [`Self::JOB_TOKEN`] writes.
    pub const ACTIONS_BOT: &str = "github-actions[bot]";
    /// The author of what the App writes.
    pub const APP_BOT: &str = "acme-review[bot]";
    /// The id of the App that is installed on the repository.
    pub const APP_ID: &str = "4242";
    /// The id of that installation.
    pub const INSTALLATION_ID: &str = "77";
    /// A workflow job's token.
    pub const JOB_TOKEN: &str = "ghs_job.token-5f0c1d";
    /// A token of the App, as an earlier step of a workflow would obtain it.
    pub const APP_TOKEN: &str = "ghs_app.token-91be27";
    /// [`Self::OWNER`]'s personal token.
    pub const PERSONAL_TOKEN: &str = "ghp_personal.token-3a77e4";

    /// Starts a server on a free port. Its repository has no commit yet.
    pub fn start() -> Self {
        Self::with_prefix("")
    }

    /// The same as an Enterprise Server, whose API lies below `/api/v3`.
    pub fn start_enterprise() -> Self {
        Self::with_prefix("/api/v3")
    }

    fn with_prefix(prefix: &'static str) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let url = format!("http://{}", listener.local_addr().expect("a bound socket"));
        let repo = Repo::new();
        let state = Arc::new(Mutex::new(State { url, prefix, git: repo.path().into(), ..State::default() }));
        Self { repo, _stop: server::spawn(listener, state.clone()), state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The address of the web site.
    pub fn url(&self) -> String {
        self.state().url.clone()
    }

    /// The variables with which the runner says where GitHub is.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        let state = self.state();
        vec![
            ("GITHUB_SERVER_URL", state.url.clone()),
            ("GITHUB_API_URL", format!("{}{}", state.url, state.prefix)),
            ("GITHUB_GRAPHQL_URL", format!("{}{}", state.url, state.graphql_path())),
            ("GITHUB_REPOSITORY", Self::REPOSITORY.to_owned()),
        ]
    }

    /// A git configuration under which the repository's clone URL works.
    pub fn git_config(&self) -> String {
        let (path, url) = (self.repo.path().display(), self.url());
        format!("[url \"file://{path}\"]\n\tinsteadOf = {url}/{}.git\n", Self::REPOSITORY)
    }

    /// The repository behind the server, on its default branch `main`.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// A checkout one commit deep, as `actions/checkout` makes it.
    pub fn checkout(&self, commit: &str) -> Repo {
        let checkout = Repo::new();
        checkout.git(&["remote", "add", "origin", &format!("{}/{}.git", self.url(), Self::REPOSITORY)]);
        checkout.git(&[
            "fetch",
            "--quiet",
            "--depth=1",
            &format!("file://{}", self.repo.path().display()),
            commit,
        ]);
        checkout.git(&["checkout", "--quiet", "--detach", commit]);
        checkout
    }

    /// Changes what the server allows.
    pub fn set_rules(&self, change: impl FnOnce(&mut Rules)) {
        change(&mut self.state().rules);
    }

    /// Makes `requests` meet `fault`.
    pub fn fail(&self, requests: Requests, fault: Fault) {
        self.state().faults.add(requests, fault);
    }

    /// Keeps the next request of this kind from taking effect, until what this returns is dropped.
    pub fn hold(&self, operation: Operation) -> Hold {
        self.state().faults.hold(operation)
    }

    /// Lets all requests through again.
    pub fn recover(&self) {
        self.state().faults = Default::default();
    }

    /// Opens an issue, and returns its number.
    pub fn open_issue(&self, author: &str, title: &str, body: &str) -> u64 {
        let mut state = self.state();
        let number = state.threads.len() as u64 + 1;
        let (author, title, body) = (author.to_owned(), title.to_owned(), body.to_owned());
        state.threads.insert(number, Thread { number, author, title, body, ..Thread::default() });
        number
    }

    /// Opens a pull request whose one commit is made by `edit`, and returns its number.
    pub fn open_pull(&self, author: &str, title: &str, edit: impl FnOnce(&Repo)) -> u64 {
        let number = self.open_issue(author, title, "");
        self.repo.git(&["branch", &Pull::branch(number)]);
        self.push(number, edit);
        number
    }

    /// Adds the commit that `edit` makes to a pull request.
    pub fn push(&self, number: u64, edit: impl FnOnce(&Repo)) {
        let repo = &self.repo;
        let base = repo.git(&["rev-parse", "main"]);
        let before = repo.git(&["rev-parse", &Pull::branch(number)]);
        repo.git(&["switch", "--quiet", &Pull::branch(number)]);
        edit(repo);
        let head = repo.commit("Work on the change");
        repo.git(&["switch", "--quiet", "main"]);
        let tree = repo.git(&["merge-tree", "--write-tree", &base, &head]);
        let merge = repo.git(&["commit-tree", &tree, "-p", &base, "-p", &head, "-m", "Merge"]);
        repo.git(&["update-ref", &format!("refs/pull/{number}/merge"), &merge]);
        repo.git(&["update-ref", &format!("refs/pull/{number}/head"), &head]);
        let files = code::changed_files(repo.path(), &base, &head);
        self.state().threads.get_mut(&number).expect("an open pull request").pull =
            Some(Pull { base, before, head, merge, files });
    }

    /// The commit at the head of a pull request.
    pub fn head(&self, number: u64) -> String {
        self.state().pull(number).expect("a pull request").head.clone()
    }

    /// Comments as `author`, and returns the comment's id.
    pub fn comment(&self, number: u64, author: &str, body: &str) -> u64 {
        self.state().add_comment(number, author, body).id
    }

    /// Replaces a comment's text, as its author would.
    pub fn edit_comment(&self, id: u64, body: &str) {
        self.state().comments.get_mut(&id).expect("a comment").body = body.to_owned();
    }

    /// A conversation, oldest first.
    pub fn comments(&self, number: u64) -> Vec<Comment> {
        self.state().conversation(number).cloned().collect()
    }

    /// Every check run, oldest first.
    pub fn check_runs(&self) -> Vec<CheckRun> {
        self.state().check_runs.values().cloned().collect()
    }

    /// The labels of an issue or pull request, in alphabetical order.
    pub fn labels(&self, number: u64) -> Vec<String> {
        self.state().threads[&number].labels.iter().cloned().collect()
    }

    /// The reactions to the issue, pull request or comment with this number or id.
    pub fn reactions(&self, subject: u64) -> Vec<String> {
        let state = self.state();
        state.reactions.values().filter(|it| it.subject == subject).map(|it| it.content.clone()).collect()
    }

    /// Every request to the API, oldest first.
    pub fn requests(&self) -> Vec<Exchange> {
        self.state().log.clone()
    }

    /// What a correct client never does: an unknown route, an invalid body, a retry that comes too soon.
    pub fn violations(&self) -> Vec<String> {
        self.state().violations.clone()
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
