//! The files of one commit, as a [`FileSource`].

use std::fmt::Display;
use std::path::Path;

use git2::{ErrorCode, FileMode, ObjectType, Oid, Repository};
use parking_lot::Mutex;
use visor_host::{FileError, FileSource, Git, OUTPUT_LIMIT, join_path};

use super::program;
use crate::ChangeError;

/// The most symbolic links that are followed in one path. Linux has the same limit.
const MAX_LINKS: usize = 40;

pub(super) struct TreeFiles {
    pub git: Mutex<Repository>,
    pub program: Git,
    pub tree: Oid,
}

impl TreeFiles {
    /// Returns the object id and file mode at the path `real`, whose folders must not be links.
    fn entry(&self, real: &str, asked: &str) -> Result<(Oid, i32), FileError> {
        if real.is_empty() {
            return Ok((self.tree, FileMode::Tree.into()));
        }
        let git = self.git.lock();
        let tree = git.find_tree(self.tree).map_err(|error| unreadable(asked, ChangeError::Git(error)))?;
        match tree.get_path(Path::new(real)) {
            Ok(entry) => Ok((entry.id(), entry.filemode())),
            Err(error) if error.code() == ErrorCode::NotFound => {
                Err(FileError::NotFound { path: asked.to_owned() })
            }
            Err(error) => Err(unreadable(asked, ChangeError::Git(error))),
        }
    }

    fn blob(&self, id: Oid, asked: &str) -> Result<Vec<u8>, FileError> {
        let git = self.git.lock();
        if git.odb().and_then(|odb| odb.read_header(id)).is_ok_and(|(size, _)| size > OUTPUT_LIMIT) {
            return Err(FileError::TooLarge { path: asked.to_owned() });
        }
        program::blob(&self.program, &git, id).map_err(|error| unreadable(asked, error))
    }

    /// Returns `path` with its first symbolic link replaced by the target, or `None` if it has no link.
    fn follow_first_link(&self, path: &str, asked: &str) -> Result<Option<String>, FileError> {
        for end in path.match_indices('/').map(|(at, _)| at).chain([path.len()]) {
            let (id, mode) = self.entry(&path[..end], asked)?;
            if mode == i32::from(FileMode::Link) {
                let target = visor_host::text(&self.blob(id, asked)?);
                let dir = path[..end].rsplit_once('/').map_or("", |(dir, _)| dir);
                return match join_path(dir, &format!("{target}{}", &path[end..])) {
                    Ok(inside) if !target.starts_with('/') => Ok(Some(inside)),
                    _ => Err(FileError::Outside { path: asked.to_owned() }),
                };
            }
        }
        Ok(None)
    }
}

impl FileSource for TreeFiles {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        let (id, mode) = self.entry(&self.real_path(path)?, path)?;
        if [FileMode::Tree, FileMode::Commit].map(i32::from).contains(&mode) {
            return Err(unreadable(path, "it is a directory"));
        }
        self.blob(id, path)
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        let git = self.git.lock();
        let mut paths = Vec::new();
        let mut pending = vec![(String::new(), self.tree)];
        while let Some((dir, id)) = pending.pop() {
            for entry in &git.find_tree(id).map_err(|error| unreadable(&dir, ChangeError::Git(error)))? {
                let path = format!("{dir}{}", String::from_utf8_lossy(entry.name_bytes()));
                match entry.kind() {
                    Some(ObjectType::Tree) => pending.push((path + "/", entry.id())),
                    Some(ObjectType::Blob) => paths.push(path),
                    _ => {}
                }
            }
        }
        paths.sort();
        Ok(paths)
    }

    fn real_path(&self, path: &str) -> Result<String, FileError> {
        let mut real = join_path("", path)?;
        for _ in 0..MAX_LINKS {
            match self.follow_first_link(&real, path)? {
                Some(next) => real = next,
                None => return Ok(real),
            }
        }
        Err(unreadable(path, "its links form a loop"))
    }
}

fn unreadable(path: &str, cause: impl Display) -> FileError {
    FileError::Unreadable { path: path.to_owned(), cause: cause.to_string() }
}
