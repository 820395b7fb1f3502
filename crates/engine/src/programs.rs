//! Says whether steps may run programs and where, and makes and removes the workspace that they run in.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use visor_change::Workspace;
use visor_host::Environment;

use crate::state::SharedState;
use crate::{Failure, LogLevel, SkipReason, StepError};

/// The rules for programs in one run.
#[derive(Clone)]
pub struct Programs {
    /// The directory in which the run was started.
    pub start_dir: PathBuf,
    /// Where programs run, if they may run at all.
    pub place: Place,
    /// The variables that programs start from, if they may not see all of the run's. A step's own `env` can
    /// still pass on any of the run's variables by name.
    pub restricted_env: Option<Environment>,
}

impl Programs {
    /// Lets programs run in `start_dir` itself, with all of the run's variables.
    pub fn in_place(start_dir: impl Into<PathBuf>) -> Self {
        Self { start_dir: start_dir.into(), place: Place::InPlace, restricted_env: None }
    }
}

/// Makes a workspace, or says why it cannot. It may block.
pub type MakeWorkspace = Arc<dyn Fn() -> Result<Workspace, Box<dyn Error + Send + Sync>> + Send + Sync>;

/// Where programs run. A workspace is made when a step first needs it. If that fails, such steps fail.
#[derive(Clone)]
pub enum Place {
    /// In the start directory.
    InPlace,
    /// In a workspace that is a copy of the start directory.
    Isolated(MakeWorkspace),
    /// In a workspace that holds different code from the start directory, such as another commit.
    Elsewhere(MakeWorkspace),
    /// Nowhere: steps that run programs are skipped, and this text is the reason.
    Forbidden(String),
}

/// The directory in which programs run, and the workspace that contains it, if there is one.
pub(crate) struct ProgramLocation {
    pub working_dir: PathBuf,
    pub workspace: Option<Workspace>,
}

impl ProgramLocation {
    /// Returns the environment variables that tell a program where it is running.
    pub fn variables(&self, start_dir: &Path) -> Vec<(&'static str, String)> {
        let mut paths = vec![("PWD", self.working_dir.as_path()), ("VISOR_ORIGINAL_WORKDIR", start_dir)];
        if let Some(workspace) = &self.workspace {
            let name = workspace.project().file_name().unwrap_or_default();
            paths.extend([
                ("VISOR_WORKSPACE_ROOT", workspace.root()),
                ("VISOR_WORKSPACE_MAIN_PROJECT", workspace.project()),
                ("VISOR_WORKSPACE_MAIN_PROJECT_NAME", Path::new(name)),
            ]);
        }
        paths.into_iter().map(|(name, path)| (name, path.to_string_lossy().into_owned())).collect()
    }
}

impl SharedState {
    /// Returns where programs run. The first call makes the workspace, if the run uses one.
    pub async fn program_location(&self) -> Result<Arc<ProgramLocation>, StepError> {
        let mut cached = self.location.lock().await;
        let location = match (&*cached, &self.run.programs.place) {
            (Some(location), _) => location.clone(),
            (None, Place::Forbidden(reason)) => return Err(SkipReason::Unavailable(reason.clone()).into()),
            (None, Place::InPlace) => {
                let working_dir = self.run.programs.start_dir.clone();
                Ok(Arc::new(ProgramLocation { working_dir, workspace: None }))
            }
            (None, Place::Isolated(make) | Place::Elsewhere(make)) => self.make_workspace(make.clone()).await,
        };
        Ok(cached.insert(location).clone()?)
    }

    async fn make_workspace(&self, make: MakeWorkspace) -> Result<Arc<ProgramLocation>, Failure> {
        let made = tokio::task::spawn_blocking(move || make()).await;
        let workspace = made.unwrap_or_else(|panic| Err(panic.into())).map_err(|cause| {
            let mut message = format!(
                "the step did not run, as no workspace could be made: {cause}. Name a folder that is writable and \
                 has room in `workspace.base_path` or VISOR_WORKSPACE_PATH"
            );
            if matches!(self.run.programs.place, Place::Isolated(_)) {
                message += ", or set `workspace.enabled: false` to let steps work on your own files";
            }
            Failure::execution("workspace/error", message)
        })?;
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
        let working_dir = workspace.working_dir().to_owned();
        Ok(Arc::new(ProgramLocation { working_dir, workspace: Some(workspace) }))
    }

    /// Returns the top directory of the project's copy, if a workspace has been made.
    pub async fn workspace_project(&self) -> Option<PathBuf> {
        let location = self.location.lock().await.clone()?.ok()?;
        Some(location.workspace.as_ref()?.project().to_owned())
    }

    /// Removes the workspace, unless it is to be kept. Returns a note if it was kept, or if edits were lost.
    pub async fn close_workspace(&self) -> Option<String> {
        let location = self.location.lock().await.take()?.ok()?;
        let workspace = Arc::into_inner(location)?.workspace?;
        let close = move || {
            let (project, edited) = (workspace.project().to_owned(), workspace.edited_files());
            drop(workspace);
            if project.exists() {
                return Some(format!("The workspace is kept at {}.", project.display()));
            }
            let names = first_few(&edited);
            (!edited.is_empty()).then_some(format!(
                "Steps ran in a copy of the project, and their edits to {names} were discarded. \
                 Set `workspace.enabled: false` to work in place."
            ))
        };
        tokio::task::spawn_blocking(close).await.ok()?
    }
}

fn first_few(names: &[String]) -> String {
    const SHOWN: usize = 3;
    match names.split_at_checked(SHOWN) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
