//! The folders outside the repository that a model may read. It names their files by absolute paths.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use visor_config::StepKind;
use visor_engine::{Job, LogLevel};
use visor_expr::Data;
use visor_host::{FileError, FileSource, Folder, slashed};

/// Returns the real paths of the `named` folders, and of those that the step's dependencies checked out.
pub(super) fn beside_repository(job: &Job, named: &[String]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for name in named.iter().map(|name| job.env().expand(name)).chain(checkouts(job)) {
        match resolve(job.start_dir(), name.trim()) {
            Some(folder) => folders.push(folder),
            None => job
                .log(LogLevel::Warn, &format!("the model is not given `{name}`: it is not a usable folder")),
        }
    }
    folders
}

fn checkouts(job: &Job) -> Vec<String> {
    let is_checkout = |name: &&str| {
        job.config().steps.get(*name).is_some_and(|step| matches!(step.kind, StepKind::GitCheckout(_)))
    };
    let path_of = |name: &str| {
        let Some(Data::Object(outputs)) = job.context().get("outputs") else { return None };
        outputs.get(name)?.to_json()["path"].as_str().map(str::to_owned)
    };
    job.step().dependencies().filter(is_checkout).filter_map(path_of).collect()
}

fn resolve(start_dir: &Path, name: &str) -> Option<PathBuf> {
    let folder = visor_host::real_path(start_dir.join(name)).ok();
    let folder = folder.filter(|folder| folder.is_dir() && !name.is_empty())?;
    // A relative name must stay inside the project, since the change could make it a link to anywhere.
    let is_named_inside = visor_host::join_path("", name).is_ok();
    let is_inside = folder.starts_with(visor_host::real_path(start_dir).ok()?)
        && !folder.iter().any(|part| part == ".git");
    (!is_named_inside || is_inside).then_some(folder)
}

/// The repository's files, and those of further folders.
pub(super) struct FilesAndFolders {
    pub repository: Arc<dyn FileSource>,
    pub folders: Vec<PathBuf>,
}

impl FilesAndFolders {
    /// Returns the extra folder that holds `path`, and the path inside that folder.
    fn find<'a>(&self, path: &'a str) -> Option<(&PathBuf, &'a str)> {
        self.folders.iter().find_map(|folder| Some((folder, path.strip_prefix(&prefix(folder))?)))
    }
}

/// Returns the name by which the model knows `folder`: its absolute path, without a Windows drive, which the
/// reading tools would refuse.
pub(super) fn name_of(folder: &Path) -> String {
    slashed(&folder.components().filter(|part| !matches!(part, Component::Prefix(_))).collect::<PathBuf>())
}

/// Returns the prefix of the paths in `folder`, without the leading `/`, which the reading tools remove.
fn prefix(folder: &Path) -> String {
    format!("{}/", name_of(folder)).trim_start_matches('/').to_owned()
}

impl FileSource for FilesAndFolders {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        match self.find(path) {
            Some((folder, inside)) => Folder::new(folder).read(inside),
            None => self.repository.read(path),
        }
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        let mut paths = self.repository.list()?;
        for folder in &self.folders {
            paths.extend(Folder::new(folder).list()?.into_iter().map(|path| prefix(folder) + &path));
        }
        Ok(paths)
    }

    fn real_path(&self, path: &str) -> Result<String, FileError> {
        match self.find(path) {
            Some((folder, inside)) => Ok(prefix(folder) + &Folder::new(folder).real_path(inside)?),
            None => self.repository.real_path(path),
        }
    }
}
