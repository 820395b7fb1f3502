//! The files below a directory on disk.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{FileError, FileSource, OUTPUT_LIMIT};

/// A directory as a [`FileSource`]. It refuses to read `.git`, or to follow a link out of the directory.
#[derive(Debug, Clone)]
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: impl AsRef<Path>) -> Self {
        let root = root.as_ref();
        // If the root cannot be resolved, each later read reports the error.
        Self { root: crate::real_path(root).unwrap_or_else(|_| root.to_owned()) }
    }

    fn locate(&self, path: &str) -> Result<PathBuf, FileError> {
        let outside = || FileError::Outside { path: path.to_owned() };
        let real = crate::real_path(self.root.join(path)).map_err(|error| {
            // A path outside the root gets the same error whether or not the file exists, so nothing leaks.
            let leaves = !Path::new(path).starts_with(&self.root) && crate::join_path("", path).is_err();
            if leaves { outside() } else { file_error(path, &error) }
        })?;
        let inside = real.strip_prefix(&self.root).map_err(|_| outside())?;
        if inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            return Err(outside());
        }
        Ok(real)
    }

    fn relative(&self, path: &Path) -> String {
        crate::slashed(path.strip_prefix(&self.root).unwrap_or(path))
    }
}

fn file_error(path: &str, error: &io::Error) -> FileError {
    let path = path.to_owned();
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => FileError::NotFound { path },
        _ => FileError::Unreadable { path, cause: error.to_string() },
    }
}

impl FileSource for Folder {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        let real = self.locate(path)?;
        let metadata = real.metadata().map_err(|error| file_error(path, &error))?;
        if !metadata.is_file() {
            return Err(FileError::NotFound { path: path.to_owned() });
        }
        if metadata.len() > OUTPUT_LIMIT as u64 {
            return Err(FileError::TooLarge { path: path.to_owned() });
        }
        fs::read(real).map_err(|error| file_error(path, &error))
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        let mut walk = ignore::WalkBuilder::new(&self.root);
        walk.hidden(false).ignore(false).require_git(false).parents(false);
        walk.filter_entry(|entry| entry.file_name() != ".git").sort_by_file_name(Ord::cmp);
        let mut paths = Vec::new();
        for entry in walk.build() {
            let entry = entry.map_err(|error| FileError::Unreadable {
                path: self.root.display().to_string(),
                cause: error.to_string(),
            })?;
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                paths.push(self.relative(entry.path()));
            }
        }
        Ok(paths)
    }

    fn real_path(&self, path: &str) -> Result<String, FileError> {
        self.locate(path).map(|real| self.relative(&real))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_the_projects_own_files_are_visible() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().join("project");
        fs::create_dir_all(root.join(".git")).unwrap();
        for (name, text) in
            [("../private", "x"), (".git/config", "x"), (".gitignore", "*.log"), ("a.log", "x")]
        {
            fs::write(root.join(name), text).unwrap();
        }
        fs::write(root.join("a.txt"), "\u{feff}hello").unwrap();
        std::os::unix::fs::symlink("../private", root.join("link")).unwrap();

        let folder = Folder::new(&root);
        assert_eq!(folder.read_text("./a.txt").unwrap(), "hello");
        assert_eq!(folder.list().unwrap(), [".gitignore", "a.txt"]);
        for path in ["link", "../private", "../missing", ".git/config"] {
            assert_eq!(folder.read(path), Err(FileError::Outside { path: path.into() }));
        }
    }
}
