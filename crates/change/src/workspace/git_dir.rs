//! Gives a workspace its own `.git`, with the user's history, branches and settings.

use std::fs;
use std::io;
use std::path::Path;

use git2::{Config, ErrorCode, Repository};
use visor_host::{Environment, path_from_git, path_to_git};

use super::copy_file;
use crate::error::{Result, failed_to};
use crate::repository::program;

/// Git settings that are removed from the copy, because they refer to the original's folders or storage.
const DROPPED_SETTINGS: [&str; 4] = ["core.worktree", "core.bare", "core.fsmonitor", "extensions.refStorage"];
const SETTINGS: [(&str, &str); 4] = [
    // A copied file keeps its size and time but not its inode. These two settings make git ignore the inode,
    // so the copied index stays valid.
    ("core.checkStat", "minimal"),
    ("core.trustctime", "false"),
    // These two stop git from repacking in the background, which would outlive the workspace.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

pub(crate) fn create(source: &Repository, project: &Path) -> Result<()> {
    let dir = project.join(".git");
    for below in ["objects/pack", "refs/heads", "refs/tags", "info"] {
        fs::create_dir_all(dir.join(below)).map_err(failed_to("create", &dir))?;
    }
    borrow_objects(source, &dir.join("objects"))?;
    copy_present(source.commondir(), &dir, &["config", "shallow", "info/exclude", "info/attributes"])?;
    copy_present(source.path(), &dir, &["config.worktree", "info/sparse-checkout"])?;
    copy_refs(source, &dir)?;

    for file in ["config", "config.worktree"].map(|name| dir.join(name)).iter().filter(|file| file.exists()) {
        let mut config = Config::open(file)?;
        for name in DROPPED_SETTINGS {
            match config.remove(name) {
                Err(error) if error.code() != ErrorCode::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        SETTINGS.iter().try_for_each(|(name, value)| config.set_str(name, value))?;
    }
    Ok(())
}

/// Sets up the folder `objects` so that git can read the objects of `source` through it, but not add to them.
pub(crate) fn borrow_objects(source: &Repository, objects: &Path) -> Result<()> {
    let (list, borrowed) =
        (objects.join("info/alternates"), path_to_git(&source.commondir().join("objects")));
    write(&list, &[&fs::read(&list).unwrap_or_default()[..], &borrowed[..], b"\n"].concat())
}

/// Copies the staged changes, and the state of a merge that is in progress.
pub(crate) fn copy_index(source: &Repository, project: &Path) -> Result<()> {
    let entries = fs::read_dir(source.path()).map_err(failed_to("read", source.path()))?;
    let names: Vec<String> =
        entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let wanted = |name: &&str| matches!(*name, "index" | "MERGE_HEAD") || name.starts_with("sharedindex.");
    let names: Vec<&str> = names.iter().map(String::as_str).filter(wanted).collect();
    copy_present(source.path(), &project.join(".git"), &names)
}

/// Hides from git that a tracked link has a new target in the copy, so no step commits or restores it.
pub(super) fn hide_link_change(project: &Path, link: &Path, env: &Environment) {
    let args = ["update-index", "--skip-worktree", "--", &link.to_string_lossy()];
    // This fails if git is not installed, but then no step can see the modification either.
    if let Err(error) = program::at(project, env).output_blocking(&args) {
        tracing::debug!("{} shows as modified in the workspace: {error}", link.display());
    }
}

fn copy_refs(source: &Repository, dir: &Path) -> Result<()> {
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

fn copy_present(from: &Path, to: &Path, names: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| match copy_file(&from.join(name), &to.join(name)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(failed_to("copy", &from.join(name))(error))
        }
        _ => Ok(()),
    })
}

fn write(path: &Path, content: &[u8]) -> Result<()> {
    let parent = path.parent().map_or(Ok(()), fs::create_dir_all);
    parent.and_then(|()| fs::write(path, content)).map_err(failed_to("write", path))
}
