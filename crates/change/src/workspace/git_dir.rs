//! Gives a workspace a `.git` with the user's history, branches and settings, but none of their files.

use std::fs;
use std::io;
use std::path::Path;

use git2::{Config, ErrorCode, Repository};
use visor_host::{Environment, path_from_git, path_to_git};

use super::copy_file;
use crate::ChangeError;
use crate::error::failed_to;
use crate::repository::program;

/// Settings that would tie the copy to the original's directories or storage.
const DROPPED_SETTINGS: [&str; 4] = ["core.worktree", "core.bare", "core.fsmonitor", "extensions.refStorage"];
const SETTINGS: [(&str, &str); 4] = [
    // Copies keep their size and time but not their inode; with these the index stays valid.
    ("core.checkStat", "minimal"),
    ("core.trustctime", "false"),
    // A background repack would outlive the workspace.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

pub(super) fn create(source: &Repository, project: &Path) -> Result<(), ChangeError> {
    let dir = project.join(".git");
    for below in ["objects/info", "objects/pack", "refs/heads", "refs/tags", "info"] {
        fs::create_dir_all(dir.join(below)).map_err(failed_to("create", &dir))?;
    }
    let objects = source.commondir().join("objects");
    write(&dir.join("objects/info/alternates"), &[&path_to_git(&objects)[..], b"\n"].concat())?;
    copy_present(source.commondir(), &dir, &["config", "shallow", "info/exclude", "info/attributes"])?;
    copy_present(source.path(), &dir, &["config.worktree", "info/sparse-checkout"])?;
    copy_refs(source, &dir)?;

    for file in ["config", "config.worktree"].map(|name| dir.join(name)).iter().filter(|file| file.exists()) {
        let mut config = Config::open(file)?;
        for name in DROPPED_SETTINGS {
            config
                .remove(name)
                .or_else(|error| if error.code() == ErrorCode::NotFound { Ok(()) } else { Err(error) })?;
        }
        SETTINGS.iter().try_for_each(|(name, value)| config.set_str(name, value))?;
    }
    Ok(())
}

/// Carries over what is staged, and a merge in progress.
pub(super) fn copy_index(source: &Repository, project: &Path) -> Result<(), ChangeError> {
    let entries = fs::read_dir(source.path()).map_err(failed_to("read", source.path()))?;
    let names: Vec<String> =
        entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let wanted = |name: &&str| matches!(*name, "index" | "MERGE_HEAD") || name.starts_with("sharedindex.");
    let names: Vec<&str> = names.iter().map(String::as_str).filter(wanted).collect();
    copy_present(source.path(), &project.join(".git"), &names)
}

/// Makes git overlook that a tracked link has a new target, so that it neither commits nor restores it.
pub(super) fn overlook(project: &Path, link: &Path, env: &Environment) {
    let args = ["update-index", "--skip-worktree", "--", &link.to_string_lossy()];
    // Without the `git` program no step can notice the difference.
    if let Err(error) = program::at(project, env).output_blocking(&args) {
        tracing::debug!("{} shows as modified in the workspace: {error}", link.display());
    }
}

fn copy_refs(source: &Repository, dir: &Path) -> Result<(), ChangeError> {
    let mut packed = Vec::new();
    for reference in source.references()?.chain([source.find_reference("HEAD")]) {
        let reference = reference?;
        let name = reference.name_bytes();
        let file = dir.join(path_from_git(name));
        match (reference.symbolic_target_bytes(), reference.target()) {
            (Some(target), _) => write(&file, &[b"ref: ", target, b"\n"].concat())?,
            (None, Some(id)) if name == b"HEAD" => write(&file, format!("{id}\n").as_bytes())?,
            (None, Some(id)) => packed.extend([id.to_string().as_bytes(), b" ", name, b"\n"].concat()),
            (None, None) => {}
        }
    }
    write(&dir.join("packed-refs"), &packed)
}

fn copy_present(from: &Path, to: &Path, names: &[&str]) -> Result<(), ChangeError> {
    names.iter().try_for_each(|name| match copy_file(&from.join(name), &to.join(name)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(failed_to("copy", &from.join(name))(error))
        }
        _ => Ok(()),
    })
}

fn write(path: &Path, content: &[u8]) -> Result<(), ChangeError> {
    let parent = path.parent().map_or(Ok(()), fs::create_dir_all);
    parent.and_then(|()| fs::write(path, content)).map_err(failed_to("write", path))
}
