//! Reads YAML files other than configurations, such as test suites, with the same kind of diagnostics.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Diagnostic, Level, LoadError, Strictness, limits,
    path::KeyPath,
    read,
    report::{NoteSite, Notes},
    source::{Document, OpenError, PathBase},
    suggest,
};

/// The path of a value in a [`YamlFile`]. The default path is the top of the file.
#[derive(Debug, Clone, Default)]
pub struct Key(KeyPath);

impl Key {
    pub fn key(&self, name: &str) -> Self {
        Self(self.0.key(name))
    }
}

/// A parsed YAML file, with the errors and warnings that have been noted about it so far.
pub struct YamlFile {
    document: Arc<Document>,
    tree: Value,
    notes: Notes,
}

impl YamlFile {
    /// Parses `text` under the same size limits as a configuration. Diagnostics call the file `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, LoadError> {
        if text.len() > limits::FILE_BYTES {
            return Err(LoadError::new(OpenError::TooLarge(name.into()).to_string()));
        }
        // Such a file refers to no other file, so it needs no base for relative paths.
        let (document, mut notes) = (Document::new(name, text, PathBase::BuiltIn), Notes::default());
        match document.parse(&mut notes) {
            Some(tree) => Ok(Self { document, tree, notes }),
            None => Err(LoadError { diagnostics: notes.finish(Strictness::Run) }),
        }
    }

    /// Returns the value at a path, even if it is null. A single value counts as the first item of a list.
    pub fn get(&self, at: &Key) -> Option<&Value> {
        at.0.find_in(&self.tree)
    }

    /// Returns the path of each item of the list at `at`.
    pub fn items(&self, at: &Key) -> Vec<Key> {
        read::items(self.get(at).unwrap_or_default(), &at.0).map(|(path, _)| Key(path)).collect()
    }

    /// Reads the value at `at` as a `T`, noting unknown keys and invalid parts. A missing value gives the
    /// default.
    pub fn read<T: DeserializeOwned + Default>(&mut self, at: &Key) -> T {
        let Some(written) = self.get(at).filter(|value| !value.is_null()) else { return T::default() };
        let reading = read::all::<T>(written, &at.0);
        for mistake in reading.mistakes {
            let site = NoteSite::value(&self.document, mistake.path.unwrap_or_else(|| at.0.clone()));
            self.notes.error(site, mistake.message).help(mistake.help);
        }
        for unknown in reading.unknown {
            self.unknown_key(&Key(unknown.path), unknown.expected);
        }
        reading.value
    }

    /// Notes an error for the unknown key at `at`, and suggests the nearest of the `expected` keys.
    pub fn unknown_key(&mut self, at: &Key, expected: &[&str]) {
        let name = at.0.keys().pop().unwrap_or_default();
        self.error(at, format!("unknown key `{name}`"), suggest::choices(name, expected));
    }

    /// Notes an error about the key at `at`. `help` tells the user how to correct it.
    pub fn error(&mut self, at: &Key, message: impl Into<String>, help: impl Into<Option<String>>) {
        self.notes.error(NoteSite::value(&self.document, at.0.clone()).at_key(), message).help(help);
    }

    /// Notes a warning about the key at `at`. Warnings with the same text are shown as one.
    pub fn warning(&mut self, at: &Key, message: impl Into<String>, help: impl Into<Option<String>>) {
        self.notes.warning(NoteSite::value(&self.document, at.0.clone()).at_key(), message).help(help);
    }

    /// Returns the warnings noted so far, or all diagnostics as a `LoadError` if any of them is an error.
    pub fn conclude(&mut self) -> Result<Vec<Diagnostic>, LoadError> {
        let diagnostics = std::mem::take(&mut self.notes).finish(Strictness::Run);
        let has_errors = diagnostics.iter().any(|diagnostic| diagnostic.level == Level::Error);
        if has_errors { Err(LoadError { diagnostics }) } else { Ok(diagnostics) }
    }

    /// Returns the line on which the key at `at` is written, counting from 1.
    pub fn line(&self, at: &Key) -> Option<usize> {
        let ((line, _), _) = self.document.find(&at.0)?.key;
        Some(line)
    }
}
