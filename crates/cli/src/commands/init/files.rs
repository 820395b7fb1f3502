//! Lists a repository's own files: those that are not ignored, vendored or in a submodule.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::regex;
use serde_json::Value;
use visor_host::{FileSource, Folder};

use super::step::{as_glob, directly_in};

pub type Folders<'a> = BTreeSet<&'a str>;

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
    /// The files that git does not ignore, but that are not the repository's own.
    foreign: Vec<String>,
}

impl OwnFiles {
    pub fn of(root: &Path) -> anyhow::Result<Self> {
        let mut files = Self { root: root.into(), paths: BTreeSet::new(), foreign: Vec::new() };
        let all = Folder::new(root).list().context("cannot list the repository's files")?;
        let vendored = vendored(&files.text("", ".gitattributes"));
        let folders: BTreeSet<&str> = all.iter().flat_map(|path| folders_above(path)).collect();
        let is_excluded =
            |folder: &&str| NOT_LINTED.contains(&split(folder).1) || root.join(folder).join(".git").exists();
        let excluded: BTreeSet<_> =
            folders.into_iter().filter(|it| !it.is_empty()).filter(is_excluded).collect();
        let is_own = |path: &&String| {
            // Such a name cannot go into the generated files, where Liquid or GitHub would read it as code.
            let is_unwritable = path.contains("{{") || path.contains("{%") || path.contains(char::is_control);
            !is_unwritable
                && !folders_above(path).any(|folder| excluded.contains(folder))
                && !vendored.matched_path_or_any_parents(path, false).is_ignore()
        };
        files.paths = all.iter().filter(is_own).cloned().collect();
        files.foreign = all.iter().filter(|path| !files.paths.contains(*path)).cloned().collect();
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

    /// Like [`Self::folders_with`], but without the folders that only look like projects.
    pub fn projects_with(&self, is_wanted: impl Fn(&str) -> bool) -> Folders<'_> {
        self.folders_with(is_wanted).into_iter().filter(|dir| !is_sample(dir)).collect()
    }

    /// Returns those of [`NOT_LINTED`] under which git has such a file.
    pub fn foreign_folders_with(&self, is_wanted: impl Fn(&str) -> bool) -> Folders<'_> {
        let paths = self.foreign.iter().filter(|path| is_wanted(split(path).1));
        paths.filter_map(|path| path.split('/').find(|name| NOT_LINTED.contains(name))).collect()
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    fn starting_with(&self, start: String) -> impl Iterator<Item = &str> {
        let later = self.paths.range::<str, _>((Bound::Included(start.as_str()), Bound::Unbounded));
        later.map(String::as_str).take_while(move |path| path.starts_with(&start))
    }

    pub fn paths_below<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.starting_with(join(folder, ""))
    }

    /// Yields the names of the files directly in `folder` that begin with `start`.
    pub fn names_starting_with<'a>(
        &'a self,
        folder: &str,
        start: &str,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let length = folder.len();
        self.starting_with(join(folder, start))
            .map(split)
            .filter(move |it| it.0.len() == length)
            .map(|it| it.1)
    }

    /// Returns an entry of `paths` for each of `names` that is in `folder`.
    pub fn settings_in(&self, folder: &str, names: &[&str]) -> Vec<String> {
        names
            .iter()
            .filter(|name| self.has(folder, name))
            .map(|name| directly_in(folder, &as_glob(name)))
            .collect()
    }

    /// Like [`Self::settings_in`], for `folder` and all above it.
    pub fn settings_for(&self, folder: &str, names: &[&str]) -> Vec<String> {
        ancestors(folder).flat_map(|folder| self.settings_in(folder, names)).collect()
    }

    /// Returns what a TOML, JSON or YAML file holds, or null if it is missing or holds no mapping.
    pub fn document(&self, folder: &str, name: &str) -> Value {
        let text = self.text(folder, name);
        let value: Option<Value> = match name.rsplit('.').next() {
            Some("toml") => toml::from_str(&text).ok(),
            Some("json") => serde_json::from_str(&text).ok(),
            _ => serde_yaml::from_str(&text).ok(),
        };
        value.filter(Value::is_object).unwrap_or_default()
    }

    /// Returns the start of a file's first line. A link has none, since its target is listed too.
    pub fn first_line(&self, path: &str) -> String {
        let (path, mut start) = (self.root.join(path), Vec::new());
        if path.symlink_metadata().is_ok_and(|it| it.is_file()) {
            // A file that cannot be read is no script.
            _ = File::open(path).and_then(|file| file.take(200).read_to_end(&mut start));
        }
        visor_host::text(&start).lines().next().unwrap_or_default().into()
    }
}

/// True if a project in `folder` is a template, an example, or input for a test.
pub fn is_sample(folder: &str) -> bool {
    regex!(
        r"(?xi) (?:^|/) (?: (?:_*templates?_*|templates?-[^/]*|examples?|samples?|playgrounds?|fixture|test[-_]?(?:data|fixtures))(?:/|$)
                          | _*(?:tests?|testing|e2e|spec)_*/ )"
    )
    .is_match(folder)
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

pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

/// Yields the folder and then each of its parents, ending with the root.
pub fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| split(folder).0))
}

pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    ancestors(path).skip(1)
}

/// True if `path` is `folder` or lies below it.
pub fn is_inside(path: &str, folder: &str) -> bool {
    ancestors(path).any(|above| above == folder)
}

/// Returns the way from `folder` to `path`, or `path` itself if it lies elsewhere.
pub fn relative<'a>(folder: &str, path: &'a str) -> &'a str {
    if is_inside(path, folder) { path[folder.len()..].trim_start_matches('/') } else { path }
}

pub fn outermost<'a>(folders: &Folders<'a>) -> Folders<'a> {
    let is_nested = |folder: &str| folders_above(folder).any(|above| folders.contains(above));
    folders.iter().copied().filter(|folder| !is_nested(folder)).collect()
}

/// Returns the outermost of the `folders` that lie below `dir`.
pub fn nearest_below<'a>(dir: &str, folders: &Folders<'a>) -> Folders<'a> {
    let start = join(dir, "");
    let below = folders.iter().copied().filter(|it| *it != dir && it.starts_with(&start));
    outermost(&below.collect())
}
