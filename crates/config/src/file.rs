//! YAML files that are no configurations, such as test suites, read and reported on like one.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Diagnostic, Level, LoadError, Strictness, limits,
    path::KeyPath,
    read,
    report::{Notes, Site},
    source::{Document, OpenError, PathBase},
    suggest,
};

/// A place in a [`YamlFile`]. The default is its top.
#[derive(Debug, Clone, Default)]
pub struct Key(KeyPath);

impl Key {
    /// The place of the entry `name` of this mapping.
    pub fn key(&self, name: &str) -> Self {
        Self(self.0.key(name))
    }
}

/// A parsed file, with what has been found wrong in it so far.
pub struct YamlFile {
    document: Arc<Document>,
    tree: Value,
    notes: Notes,
}

impl YamlFile {
    /// Parses `text` within the limits of a configuration. Messages call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, LoadError> {
        if text.len() > limits::FILE_BYTES {
            return Err(LoadError::new(OpenError::TooLarge(name.into()).to_string()));
        }
        // It names no other file, so it needs no folder.
        let (document, mut notes) = (Document::new(name, text, PathBase::BuiltIn), Notes::default());
        match document.parse(&mut notes) {
            Some(tree) => Ok(Self { document, tree, notes }),
            None => Err(LoadError { diagnostics: notes.finish(Strictness::Run) }),
        }
    }

    /// The value as it is written, which may be null. A lone value is the first item of a list.
    pub fn get(&self, at: &Key) -> Option<&Value> {
        at.0.find_in(&self.tree)
    }

    /// The places of a list's items.
    pub fn items(&self, at: &Key) -> Vec<Key> {
        read::items(self.get(at).unwrap_or_default(), &at.0).map(|(path, _)| Key(path)).collect()
    }

    /// Reads a value, and notes each unknown key and each part that does not fit. An absent one is the default.
    pub fn read<T: DeserializeOwned + Default>(&mut self, at: &Key) -> T {
        let Some(written) = self.get(at).filter(|value| !value.is_null()) else { return T::default() };
        let reading = read::all::<T>(written, &at.0);
        for mistake in reading.mistakes {
            let site = Site::value(&self.document, mistake.path.unwrap_or_else(|| at.0.clone()));
            self.notes.error(site, mistake.message).help(mistake.help);
        }
        for unknown in reading.unknown {
            self.unknown_key(&Key(unknown.path), unknown.expected);
        }
        reading.value
    }

    /// Notes that the key at `at` is none of those `expected` there.
    pub fn unknown_key(&mut self, at: &Key, expected: &[&str]) {
        let name = at.0.keys().pop().unwrap_or_default();
        self.error(at, format!("unknown key `{name}`"), suggest::choices(name, expected));
    }

    /// Notes a mistake, and what to do about it.
    pub fn error(&mut self, at: &Key, message: impl Into<String>, help: impl Into<Option<String>>) {
        self.notes.error(Site::key(&self.document, at.0.clone()), message).help(help);
    }

    /// Notes what may not work as meant. Warnings with the same text are shown as one.
    pub fn warning(&mut self, at: &Key, message: impl Into<String>, help: impl Into<Option<String>>) {
        self.notes.warning(Site::key(&self.document, at.0.clone()), message).help(help);
    }

    /// Takes what has been noted: the warnings, unless there is an error too.
    pub fn conclude(&mut self) -> Result<Vec<Diagnostic>, LoadError> {
        let diagnostics = std::mem::take(&mut self.notes).finish(Strictness::Run);
        let has_errors = diagnostics.iter().any(|diagnostic| diagnostic.level == Level::Error);
        if has_errors { Err(LoadError { diagnostics }) } else { Ok(diagnostics) }
    }

    /// The line of a place, from 1.
    pub fn line(&self, at: &Key) -> Option<usize> {
        self.document.key_span(&at.0).map(|((line, _), _)| line)
    }
}
