//! A read-only tree of files. The configuration loader trusts whichever tree it is given, so the caller
//! decides what is trusted by choosing the tree, such as a pull request's base commit.

use std::collections::BTreeMap;
use std::path::{Component, Path, is_separator};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FileError {
    #[error("{path} does not exist")]
    NotFound { path: String },
    #[error("{path} is outside the project")]
    Outside { path: String },
    #[error("{path} is larger than the limit of 64 MB")]
    TooLarge { path: String },
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: String },
}

/// Files from a folder, a commit or an API. The methods block. Paths are relative to the root, and use `/`.
pub trait FileSource: Send + Sync {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError>;

    /// Returns the path of every file, apart from `.git` and the files that git ignores.
    fn list(&self) -> Result<Vec<String>, FileError>;

    /// Returns the file at `path`, decoded as text.
    fn read_text(&self, path: &str) -> Result<String, FileError> {
        self.read(path).map(|bytes| crate::text(&bytes))
    }

    /// Returns the path that `path` leads to once symbolic links are followed.
    fn real_path(&self, path: &str) -> Result<String, FileError> {
        join_path("", path)
    }

    /// True if each read is a network request. Callers then skip files that they can do without.
    fn is_remote(&self) -> bool {
        false
    }
}

/// Joins `path` to `dir` and resolves `..`, without touching a disk. Fails if that leaves the root.
pub fn join_path(dir: &str, path: &str) -> Result<String, FileError> {
    let outside = || FileError::Outside { path: path.to_owned() };
    let start = Path::new(path).components().next();
    if matches!(start, Some(Component::RootDir | Component::Prefix(_))) {
        return Err(outside());
    }
    let mut parts = Vec::new();
    for part in dir.split(is_separator).chain(path.split(is_separator)) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or_else(outside)?,
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

#[derive(Debug, Clone, Default)]
pub struct MemoryFiles(BTreeMap<String, Vec<u8>>);

impl<P: Into<String>, C: Into<Vec<u8>>> FromIterator<(P, C)> for MemoryFiles {
    fn from_iter<I: IntoIterator<Item = (P, C)>>(files: I) -> Self {
        Self(files.into_iter().map(|(path, content)| (path.into(), content.into())).collect())
    }
}

impl<P: Into<String>, C: Into<Vec<u8>>, const N: usize> From<[(P, C); N]> for MemoryFiles {
    fn from(files: [(P, C); N]) -> Self {
        files.into_iter().collect()
    }
}

impl FileSource for MemoryFiles {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        self.0
            .get(&join_path("", path)?)
            .cloned()
            .ok_or_else(|| FileError::NotFound { path: path.to_owned() })
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        Ok(self.0.keys().cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalised_and_cannot_escape() {
        assert_eq!(join_path("a/b", ".././c//d").unwrap(), "a/c/d");
        for path in ["../../x", "/etc/x", "b/../../../x"] {
            assert_eq!(join_path("a", path), Err(FileError::Outside { path: path.into() }));
        }
    }
}
