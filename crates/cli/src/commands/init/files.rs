//! Lists a repository's own files: those that are not ignored, vendored or in a submodule.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use visor_host::{FileSource, Folder};

/// Folders of other people's code, of build output, and of samples that are often broken on purpose.
pub const NOT_LINTED: [&str; 16] = [
    "vendor",
    "vendored",
    "third_party",
    "third-party",
    "node_modules",
    "bower_components",
    ".yarn",
    ".venv",
    "venv",
    "site-packages",
    ".tox",
    "target",
    "dist",
    "testdata",
    "fixtures",
    "__fixtures__",
];

/// The repository's own files. Paths are relative to its root, and the root itself is the folder `""`.
pub struct OwnFiles {
    pub root: PathBuf,
    paths: BTreeSet<String>,
}

impl OwnFiles {
    pub fn of(root: &Path) -> anyhow::Result<Self> {
        let mut files = Self { root: root.into(), paths: BTreeSet::new() };
        let all = Folder::new(root).list().context("cannot list the repository's files")?;
        let vendored = vendored(&files.text("", ".gitattributes"));
        let folders: BTreeSet<&str> = all.iter().flat_map(|path| folders_above(path)).collect();
        let is_excluded = |folder: &&str| {
            // Such a name cannot go into the generated files, where Liquid or GitHub would read it as code.
            let is_unwritable =
                folder.contains("{{") || folder.contains("{%") || folder.contains(char::is_control);
            is_unwritable || NOT_LINTED.contains(&split(folder).1) || root.join(folder).join(".git").exists()
        };
        let excluded: BTreeSet<_> =
            folders.into_iter().filter(|it| !it.is_empty()).filter(is_excluded).collect();
        let is_own = |path: &&String| {
            !folders_above(path).any(|folder| excluded.contains(folder))
                && !vendored.matched_path_or_any_parents(path, false).is_ignore()
        };
        files.paths = all.iter().filter(is_own).cloned().collect();
        Ok(files)
    }

    pub fn has(&self, folder: &str, name: &str) -> bool {
        self.paths.contains(&join(folder, name))
    }

    /// Returns the text of a file, or an empty string if it cannot be read.
    pub fn text(&self, folder: &str, name: &str) -> String {
        Folder::new(&self.root).read_text(&join(folder, name)).unwrap_or_default()
    }

    pub fn paths_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a String> {
        self.paths.iter().filter(move |path| split(path).1 == name)
    }

    pub fn folders_with(&self, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<&str> {
        let files = self.paths.iter().map(|path| split(path));
        files.filter(|(_, name)| is_wanted(name)).map(|(folder, _)| folder).collect()
    }

    pub fn folders_with_extension(&self, extensions: &[&str]) -> BTreeSet<&str> {
        self.folders_with(|name| {
            name.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
        })
    }
}

/// Returns a matcher for the paths that `.gitattributes` marks as `linguist-vendored`.
fn vendored(attributes: &str) -> Gitignore {
    let mut patterns = GitignoreBuilder::new("");
    for mut words in attributes.lines().map(str::split_whitespace) {
        let pattern = words.next().unwrap_or_default();
        let sign = words.find_map(|word| match word {
            "linguist-vendored" | "linguist-vendored=true" => Some(""),
            "-linguist-vendored" | "linguist-vendored=false" => Some("!"),
            _ => None,
        });
        if let Some(sign) = sign {
            // An invalid pattern is skipped, as git skips it.
            _ = patterns.add_line(None, &format!("{sign}{pattern}"));
        }
    }
    patterns.build().unwrap_or_else(|_| Gitignore::empty())
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

/// Yields the folder and then each of its parents, ending with the root.
pub fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| split(folder).0))
}

pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    ancestors(path).skip(1)
}
