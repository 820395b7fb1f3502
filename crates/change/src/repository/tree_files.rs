//! The files of one commit, as a [`FileSource`].

use std::path::Path;

use git2::{ErrorCode, FileMode, ObjectType, Oid, Repository};
use parking_lot::Mutex;
use visor_host::{FileError, FileSource, Git, OUTPUT_LIMIT, join_path};

use super::{program, usable};
use crate::ChangeError;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

pub(super) struct TreeFiles {
    git: Mutex<Repository>,
    program: Git,
    tree: Oid,
}

impl TreeFiles {
    pub(super) fn new(git: Repository, program: Git, tree: Oid) -> Self {
        Self { git: Mutex::new(git), program, tree }
    }

    /// The id and mode at a path that has no link above it.
    fn entry(&self, real: &str, asked: &str) -> Result<(Oid, i32), FileError> {
        if real.is_empty() {
            return Ok((self.tree, FileMode::Tree.into()));
        }
        let git = self.git.lock();
        let tree = git.find_tree(self.tree).map_err(|error| unreadable(asked, error.into()))?;
        match tree.get_path(Path::new(real)) {
            Ok(entry) => Ok((entry.id(), entry.filemode())),
            Err(error) if error.code() == ErrorCode::NotFound => {
                Err(FileError::NotFound { path: asked.to_owned() })
            }
            Err(error) => Err(unreadable(asked, error.into())),
        }
    }

    fn blob(&self, id: Oid, asked: &str) -> Result<Vec<u8>, FileError> {
        let git = self.git.lock();
        if git.odb().and_then(|odb| odb.read_header(id)).is_ok_and(|(size, _)| size > OUTPUT_LIMIT) {
            return Err(FileError::TooLarge { path: asked.to_owned() });
        }
        let stored = usable(&git, git.find_blob(id).map(|blob| blob.content().to_vec()));
        let fetch = || program::blob(&self.program, id);
        stored.and_then(|stored| stored.map_or_else(fetch, Ok)).map_err(|error| unreadable(asked, error))
    }

    /// The path with its first link replaced by the link's target, if it has one.
    fn follow_first_link(&self, path: &str, asked: &str) -> Result<Option<String>, FileError> {
        for end in path.match_indices('/').map(|(at, _)| at).chain([path.len()]) {
            let (id, mode) = self.entry(&path[..end], asked)?;
            if mode == i32::from(FileMode::Link) {
                let target = visor_host::text(&self.blob(id, asked)?);
                let dir = path[..end].rsplit_once('/').map_or("", |(dir, _)| dir);
                let inside = join_path(dir, &format!("{target}{}", &path[end..])).ok();
                let inside = inside.filter(|_| !target.starts_with('/'));
                return inside.map(Some).ok_or_else(|| FileError::Outside { path: asked.to_owned() });
            }
        }
        Ok(None)
    }
}

impl FileSource for TreeFiles {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        let (id, mode) = self.entry(&self.real_path(path)?, path)?;
        if [FileMode::Tree, FileMode::Commit].map(i32::from).contains(&mode) {
            return Err(FileError::Unreadable {
                path: path.to_owned(),
                cause: "it is a directory".to_owned(),
            });
        }
        self.blob(id, path)
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        let git = self.git.lock();
        let mut paths = Vec::new();
        let mut pending = vec![(String::new(), self.tree)];
        while let Some((dir, id)) = pending.pop() {
            for entry in &git.find_tree(id).map_err(|error| unreadable(&dir, error.into()))? {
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
        Err(FileError::Unreadable { path: path.to_owned(), cause: "its links form a loop".to_owned() })
    }
}

fn unreadable(path: &str, error: ChangeError) -> FileError {
    FileError::Unreadable { path: path.to_owned(), cause: error.to_string() }
}
