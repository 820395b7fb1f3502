//! A project on this machine: its configuration, its change and its workspace.

mod files;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use visor_change::{Change, PrivateFiles, Repository, WorkingTreeChange};
use visor_config::{Event, Loader};
use visor_engine::{LazySubject, Plan, Subject, SubjectKind, Trigger};
use visor_host::{Environment, FileSource, Folder, MemoryFiles};

use self::files::{LazyFiles, StagedThenDisk};
use crate::{
    ConfigFiles, LocalChangeError, Policy, ProgramPlace, RunInput, RunOptions, RunRequest, Secrets, narrowing,
};

/// Which change a local run reviews.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum LocalChange {
    /// The working tree against its merge base with the default branch; on `schedule`, the whole tree.
    #[default]
    Usual,
    /// The working tree against its merge base with this revision.
    Since(String),
    /// What `git commit` would commit now, against the last commit or against its merge base with `since`.
    /// Steps see the staged files, whatever the working tree holds.
    Staged {
        /// The revision to compare with, if the branch's commits are to be reviewed too.
        since: Option<String>,
    },
    /// This change, whatever the working tree holds.
    Given(Change),
}

/// A working directory, and the git repository that it lies in, if any.
#[derive(Debug, Clone)]
pub struct Project {
    dir: PathBuf,
    repository: Result<Repository, LocalChangeError>,
    env: Environment,
}

impl Project {
    /// Opens the project that contains `dir`. `env` holds the environment variables for its steps.
    pub fn open(dir: impl Into<PathBuf>, env: Environment) -> Self {
        let dir = dir.into();
        let repository = match Repository::containing(&dir, &env) {
            Ok(found) => found.ok_or_else(|| LocalChangeError::NoRepository(dir.clone())),
            Err(error) => Err(error.into()),
        };
        Self { dir, repository, env }
    }

    /// The repository's root, else the working directory. Findings' paths are relative to it.
    pub fn root(&self) -> &Path {
        self.repository.as_ref().map_or(&self.dir, Repository::root)
    }

    /// Whether the directory lies in a git repository.
    pub fn has_repository(&self) -> bool {
        self.repository.is_ok()
    }

    /// A loader for the project's configuration. It reads no URL until it is given a remote policy.
    pub fn loader(&self) -> Loader {
        Loader::on_disk(self.root(), &self.dir, self.env.clone())
    }

    /// A request to run `plan` on `change`. The user's own configuration is trusted, steps get all of the
    /// user's variables, and programs run in a workspace unless that is switched off.
    ///
    /// Fails if `change` names a revision that cannot be compared with.
    pub fn request(&self, plan: Plan, change: LocalChange) -> Result<RunRequest, LocalChangeError> {
        let disk: Arc<dyn FileSource> = Arc::new(Folder::new(self.root()));
        let mut code = self.private_files().hide_in(disk.clone());
        let base = Some(self.base_files(&change));
        let (mut programs, mut config_files) = (ProgramPlace::WorkspaceByDefault, disk);
        let subject = match change {
            LocalChange::Staged { since } => {
                let repository = self.repository.clone()?;
                let staged = Arc::new(repository.staged_files()?);
                let private_files = PrivateFiles::among_staged(repository, staged.clone());
                let mut subject = self.subject_of(staged.change(since.as_deref())?, &private_files);
                subject.title = subject.title.replacen("Local Analysis", "Staged work", 1);
                if let Some((merged, differing)) = staged.merged_commit()?.filter(|_| since.is_none()) {
                    narrowing::to_own_edits(&mut subject, merged, &differing);
                }
                code = private_files.hide_in(staged.clone());
                config_files = Arc::new(StagedThenDisk { staged: staged.clone(), disk: config_files });
                programs = ProgramPlace::CopyOfStaged(staged);
                LazySubject::ready(subject)
            }
            LocalChange::Given(mut change) => {
                let private_files = self.private_files().take_from_diff(&mut change);
                code = change.new_side(code);
                Subject { private_files, ..self.describe(change, "", &self.branch()) }.into()
            }
            LocalChange::Since(base) => self.compare(Some(&base))?.into(),
            LocalChange::Usual => self.usual_subject(plan.event() == Some(Event::Schedule)),
        };
        let subdirectory = self.loader().dir;
        Ok(RunRequest {
            plan,
            trigger: Trigger::default(),
            input: RunInput { code, base, subdirectory, ..RunInput::in_folder(&self.dir, subject) },
            env: self.env.clone(),
            policy: Policy { config: ConfigFiles::Trusted(config_files), programs, secrets: Secrets::All },
            options: RunOptions::default(),
        })
    }

    /// The working tree's change, or for an audit every file. It is read when a step first asks for it.
    fn usual_subject(&self, is_audit: bool) -> LazySubject {
        let project = self.clone();
        LazySubject::new(move || {
            let subject = if is_audit { project.whole_tree() } else { project.compare(None) };
            subject.unwrap_or_else(|problem| Subject {
                unreadable: Some(problem.to_string()),
                ..project.describe(Change::default(), "", &project.branch())
            })
        })
    }

    /// The files before `change`: those of the merge base, or of `HEAD` for staged work and a given diff.
    fn base_files(&self, change: &LocalChange) -> Arc<dyn FileSource> {
        let since = match change {
            LocalChange::Usual => None,
            LocalChange::Since(base) => Some(base.clone()),
            LocalChange::Staged { since: Some(base) } => Some(base.clone()),
            LocalChange::Staged { since: None } | LocalChange::Given(_) => Some("HEAD".to_owned()),
        };
        let repository = self.repository.clone();
        Arc::new(LazyFiles(LazyLock::new(move || {
            let files = |repository: Repository| {
                repository.files_at(&repository.local_base(since.as_deref()).ok()??).ok()
            };
            repository.ok().and_then(files).unwrap_or_else(|| Arc::new(MemoryFiles::default()))
        })))
    }

    fn private_files(&self) -> PrivateFiles {
        PrivateFiles::of(self.repository.clone().ok())
    }

    fn branch(&self) -> String {
        self.repository.as_ref().ok().and_then(Repository::branch).unwrap_or_default()
    }

    fn compare(&self, base: Option<&str>) -> Result<Subject, LocalChangeError> {
        Ok(self.subject_of(self.repository.clone()?.local_change(base)?, &self.private_files()))
    }

    fn subject_of(&self, mut local: WorkingTreeChange, private_files: &PrivateFiles) -> Subject {
        Subject {
            private_files: private_files.take_from(&mut local.change),
            base_commit: local.history.base_commit().map(Ok),
            history: Some(Ok(local.history)),
            ..self.describe(local.change, &local.base, &local.head)
        }
    }

    fn whole_tree(&self) -> Result<Subject, LocalChangeError> {
        let mut change = Change::whole_tree(&Folder::new(self.root()))?;
        let private_files = self.private_files().take_from(&mut change);
        Ok(Subject { kind: SubjectKind::Tree, private_files, ..self.describe(change, "", &self.branch()) })
    }

    /// Describes a local change as if it were a pull request, since templates know it as `pr`.
    fn describe(&self, change: Change, base: &str, head: &str) -> Subject {
        let size = narrowing::size(&change);
        Subject {
            title: format!("Local Analysis: {} ({size})", if head.is_empty() { "diff" } else { head }),
            body: format!("A local change: {size}."),
            author: self.repository.as_ref().ok().and_then(Repository::last_author).unwrap_or_default(),
            base: base.to_owned(),
            head: head.to_owned(),
            change: Arc::new(change),
            ..Subject::default()
        }
    }
}
