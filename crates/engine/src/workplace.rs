//! Where steps run programs, and whether they may.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use visor_change::{GIT_LOCATION_VARIABLES, Workspace};
use visor_host::Environment;

use crate::session::Shared;
use crate::{Job, LogLevel, SkipReason, StepError};

/// The rules for programs in one run.
#[derive(Clone)]
pub struct Programs {
    /// The directory in which the run was started.
    pub start_dir: PathBuf,
    pub place: Place,
    /// The variables that programs start from, if they may not see all of the run's. A step's own `env` can
    /// still pass on any of the run's variables by name.
    pub restricted_env: Option<Environment>,
}

impl Programs {
    /// Programs run in `start_dir` itself.
    pub fn in_place(start_dir: impl Into<PathBuf>) -> Self {
        Self { start_dir: start_dir.into(), place: Place::InPlace, restricted_env: None }
    }
}

/// Makes a workspace, or says why it cannot. It may block.
pub type MakeWorkspace =
    Arc<dyn Fn() -> Result<Workspace, Box<dyn std::error::Error + Send + Sync>> + Send + Sync>;

/// Where programs run.
#[derive(Clone)]
pub enum Place {
    /// In the start directory.
    InPlace,
    /// In a copy of the start directory, made on first need; if it cannot be made, steps fail.
    Isolated(MakeWorkspace),
    /// In a workspace that holds other code than the start directory; if it cannot be made, steps fail.
    Elsewhere(MakeWorkspace),
    /// Nowhere: steps that run programs are skipped for this reason.
    Forbidden(String),
}

/// The place where programs turned out to run.
pub(crate) struct Site {
    working_dir: PathBuf,
    variables: Vec<(&'static str, String)>,
    workspace: Option<Workspace>,
}

impl Site {
    fn new(start_dir: &Path, workspace: Option<Workspace>) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let working_dir =
            workspace.as_ref().map_or(start_dir, |workspace| workspace.working_dir()).to_owned();
        let mut variables = vec![("PWD", text(&working_dir)), ("VISOR_ORIGINAL_WORKDIR", text(start_dir))];
        if let Some(workspace) = &workspace {
            let name = workspace.project().file_name().unwrap_or_default();
            variables.extend([
                ("VISOR_WORKSPACE_ROOT", text(workspace.root())),
                ("VISOR_WORKSPACE_MAIN_PROJECT", text(workspace.project())),
                ("VISOR_WORKSPACE_MAIN_PROJECT_NAME", text(Path::new(name))),
            ]);
        }
        Self { working_dir, variables, workspace }
    }

    /// Lets go of the workspace, and says what became of it and of the edits in it.
    fn leave(self) -> Option<String> {
        let workspace = self.workspace?;
        let (project, edited) = (workspace.project().to_owned(), workspace.edited_files());
        drop(workspace);
        if project.exists() {
            return Some(format!("The workspace is kept at {}.", project.display()));
        }
        let names = first_few(&edited);
        (!edited.is_empty()).then(|| {
            format!(
                "Steps ran in a copy of the project, and their edits to {names} were discarded. \
                 Set `workspace.enabled: false` to work in place."
            )
        })
    }
}

impl Shared {
    /// Where programs run. The first call makes the workspace, if there is to be one.
    pub(crate) async fn site(&self) -> Result<Arc<Site>, StepError> {
        let mut site = self.site.lock().await;
        let made = match (&*site, &self.run.programs.place) {
            (Some(made), _) => made.clone(),
            (None, Place::Forbidden(reason)) => return Err(SkipReason::Unavailable(reason.clone()).into()),
            (None, Place::InPlace) => Ok(self.in_place()),
            (None, Place::Elsewhere(make)) => self.isolated(make).await.map_err(|cause| unmade(&cause, "")),
            (None, Place::Isolated(make)) => self.isolated(make).await.map_err(|cause| {
                unmade(&cause, ", or set `workspace.enabled: false` to let steps work on your own files")
            }),
        };
        site.insert(made).clone().map_err(|problem| StepError::execution("workspace/error", problem))
    }

    fn in_place(&self) -> Arc<Site> {
        Arc::new(Site::new(&self.run.programs.start_dir, None))
    }

    async fn isolated(&self, make: &MakeWorkspace) -> Result<Arc<Site>, String> {
        let make = make.clone();
        let workspace = tokio::task::spawn_blocking(move || make())
            .await
            .map_err(|panic| panic.to_string())?
            .map_err(|error| error.to_string())?;
        if !workspace.too_large().is_empty() {
            let names: Vec<_> = workspace.too_large().iter().map(|path| visor_host::slashed(path)).collect();
            let text = format!(
                "The workspace lacks what was too large to copy: {}. A step that needs it can name your own \
                 files, under $VISOR_ORIGINAL_WORKDIR.",
                first_few(&names)
            );
            self.log(None, LogLevel::Warn, &text);
            self.note(&text);
        }
        Ok(Arc::new(Site::new(&self.run.programs.start_dir, Some(workspace))))
    }

    /// The site, if a step has needed one.
    async fn existing_site(&self) -> Option<Arc<Site>> {
        self.site.lock().await.clone()?.ok()
    }

    /// Removes the workspace, and says what went with it.
    pub(crate) async fn leave_site(&self) -> Option<String> {
        let site = self.site.lock().await.take()?.ok().filter(|site| site.workspace.is_some())?;
        tokio::task::spawn_blocking(move || Arc::into_inner(site)?.leave()).await.ok()?
    }
}

impl Job {
    /// The directory and the environment of a program that this step starts.
    pub async fn program_setting(&self) -> Result<(PathBuf, Environment), StepError> {
        let shared = &self.session.shared;
        let site = shared.site().await?;
        let mut env = match &shared.run.programs.restricted_env {
            Some(restricted) => self.session.overlay_env(restricted, self.id.step),
            None => self.env().clone(),
        };
        if site.workspace.is_some() {
            // A git hook sets these, and they would point git in the workspace at the user's repository.
            env = env.without(|name| GIT_LOCATION_VARIABLES.contains(&name));
        }
        Ok((site.working_dir.clone(), env.with(site.variables.iter().cloned())))
    }

    /// The directory in which the run was started. Programs run in [`Job::program_setting`]'s instead.
    pub fn start_dir(&self) -> &Path {
        &self.session.shared.run.programs.start_dir
    }

    /// The folder that holds the workspace's project and any further checkouts, if programs run in a workspace.
    pub async fn workspace_root(&self) -> Result<Option<PathBuf>, StepError> {
        let site = self.session.shared.site().await?;
        Ok(site.workspace.as_ref().map(|workspace| workspace.root().to_owned()))
    }

    /// The top of the project in which programs run, with links resolved.
    pub async fn project_root(&self) -> Result<PathBuf, StepError> {
        let site = self.session.shared.site().await?;
        let depth = self.session.shared.run.depth();
        let root = site.working_dir.ancestors().nth(depth).unwrap_or(&site.working_dir);
        visor_host::real_path(root)
            .map_err(|error| StepError::execution("workspace/error", error.to_string()))
    }

    /// The directories that stand for the repository's root in what programs print.
    /// The first is the one that they run in.
    pub async fn roots(&self) -> Vec<PathBuf> {
        let shared = &self.session.shared;
        let depth = shared.run.depth();
        let original = shared.run.programs.start_dir.ancestors().nth(depth).map(Path::to_owned);
        let site = shared.existing_site().await;
        let copy = site.and_then(|site| Some(site.workspace.as_ref()?.project().to_owned()));
        copy.into_iter()
            .chain(original)
            .flat_map(|root| visor_host::real_path(&root).into_iter().chain([root]))
            .collect()
    }
}

fn unmade(cause: &str, other_remedy: &str) -> String {
    format!(
        "the step did not run, as no workspace could be made: {cause}. Name a folder that is writable and \
         has room in `workspace.base_path` or VISOR_WORKSPACE_PATH{other_remedy}"
    )
}

fn first_few(names: &[String]) -> String {
    const SHOWN: usize = 3;
    match names.split_at_checked(SHOWN) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
