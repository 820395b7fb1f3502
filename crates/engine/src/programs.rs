//! Says whether steps may run programs and where, and makes and removes the workspace that they run in.

use std::error::Error;
use std::sync::Arc;

use visor_change::{BaseCommit, Workspace, WorkspaceOptions};

use crate::state::SharedState;
use crate::{Failure, LogLevel, SkipReason, StepError};

/// Makes a workspace, or says why it cannot. It may block.
type MakeWorkspace = Arc<dyn Fn() -> Result<Workspace, Box<dyn Error + Send + Sync>> + Send + Sync>;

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

impl SharedState {
    /// Returns the workspace, which the first call makes, or `None` if programs run in the start directory.
    /// If no program may run, the error skips the step.
    pub async fn workspace(&self) -> Result<Option<Arc<Workspace>>, StepError> {
        let make = match &self.run.programs {
            Place::InPlace => return Ok(None),
            Place::Forbidden(reason) => return Err(SkipReason::Unavailable(reason.clone()).into()),
            Place::Isolated(make) | Place::Elsewhere(make) => make,
        };
        let mut workspace = self.workspace.lock().await;
        if workspace.is_none() {
            *workspace = Some(self.make_workspace(make.clone()).await);
        }
        Ok(workspace.clone().transpose()?)
    }

    /// Returns the copy of `base`, which the first call makes.
    pub async fn base_workspace(&self, base: &Arc<BaseCommit>) -> Result<Arc<Workspace>, StepError> {
        let own = self.workspace().await?;
        let mut made = self.base_workspaces.lock().await;
        if !made.contains_key(&base.id) {
            let (run, commit) = (&self.run, base.clone());
            let source = own.as_deref().map_or(&*run.start_dir, Workspace::working_dir).to_owned();
            let usual = run.options.workspace.resolve(run.plan.config(), &run.env, &run.start_dir);
            let options = WorkspaceOptions { name: format!("{}-base", usual.name), keep: false, ..usual };
            let change = run.subject.get().change.clone();
            let copy =
                move || Workspace::of_base(&commit, &change, &source, &options).map_err(|it| it.to_string());
            let copied =
                tokio::task::spawn_blocking(copy).await.unwrap_or_else(|panic| Err(panic.to_string()));
            let copied = copied.map(Arc::new).map_err(|cause| Failure::execution("workspace/error", cause));
            made.insert(base.id.clone(), copied);
        }
        Ok(made[&base.id].clone()?)
    }

    async fn make_workspace(&self, make: MakeWorkspace) -> Result<Arc<Workspace>, Failure> {
        let made = tokio::task::spawn_blocking(move || make()).await;
        let workspace = made.unwrap_or_else(|panic| Err(panic.into())).map_err(|cause| {
            let mut message = format!(
                "the step did not run, as no workspace could be made: {cause}. Name a folder that is writable and \
                 has room in `workspace.base_path` or VISOR_WORKSPACE_PATH"
            );
            if matches!(self.run.programs, Place::Isolated(_)) {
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
        Ok(Arc::new(workspace))
    }

    /// Removes the workspace, unless it is to be kept. Returns a note if it was kept, or if edits were lost.
    pub async fn close_workspace(&self) -> Option<String> {
        let bases = std::mem::take(&mut *self.base_workspaces.lock().await);
        if !bases.is_empty() {
            _ = tokio::task::spawn_blocking(move || drop(bases)).await;
        }
        let workspace = self.workspace.lock().await.take()?.ok()?;
        let is_optional = matches!(self.run.programs, Place::Isolated(_));
        let advice = if is_optional { " Set `workspace.enabled: false` to work in place." } else { "" };
        let workspace = Arc::into_inner(workspace)?;
        let close = move || {
            let (project, edited) = (workspace.project().to_owned(), workspace.edited_files());
            drop(workspace);
            if project.exists() {
                return Some(format!("The workspace is kept at {}.", project.display()));
            }
            let names = first_few(&edited);
            (!edited.is_empty()).then_some(format!(
                "Steps ran in a copy of the project, and their edits to {names} were discarded.{advice}"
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
