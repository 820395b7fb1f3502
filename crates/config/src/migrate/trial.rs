//! Loads the configurations that use a file, with another text in its place.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::Value;
use visor_host::{FileError, FileSource};

use super::meaning::Meaning;
use crate::{
    Downloader, HttpReply, LoadError, Loader, Strictness,
    build::Builder,
    parse_yaml,
    source::{Document, Opener},
};

/// A file whose text can be tried out.
pub(super) struct Trial {
    loader: Loader,
    file: Arc<Document>,
    /// Whether it is the repository's own configuration. If not, that may extend or import it.
    is_top: bool,
}

impl Trial {
    pub fn new(loader: &Loader, file: &Arc<Document>) -> Self {
        let mut loader = loader.clone();
        let remembering =
            |fetch| Arc::new(Remembered { fetch, answers: Mutex::default() }) as Arc<dyn Downloader>;
        loader.remote.fetch = loader.remote.fetch.map(remembering);

        let is_top = matches!(Opener::new(&loader).discover(), Ok(Some(top)) if top.name == file.name);
        Self { loader, file: file.clone(), is_top }
    }

    /// What the file means with this text: alone, and then as a part of the repository's configuration.
    ///
    /// Mistakes that leave something to compare are passed over, as a file that others extend may be a fragment.
    pub fn meanings(&self, text: &str) -> Result<Vec<Meaning>, LoadError> {
        let Document { name, place, .. } = &*self.file;
        let loader = Loader { files: self.files_with(text), ..self.loader.clone() };
        let texts = match parse_yaml(text) {
            Ok(Value::Array(workflows)) => workflows.iter().map(Value::to_string).collect(),
            _ => vec![text.to_owned()],
        };
        let alone = texts.iter().map(|text| meaning(&loader, &Document::new(name, text, place.clone())));
        let mut meanings = alone.collect::<Result<Vec<_>, _>>()?;
        if !self.is_top
            && let Ok(Some(top)) = Opener::new(&loader).discover()
        {
            meanings.extend(meaning(&loader, &top));
        }
        Ok(meanings)
    }

    /// Whether the repository's configuration extends, imports or runs the file.
    pub fn is_part_of_top(&self) -> bool {
        let files = self.files_with(&self.file.text);
        let loader = Loader { files: files.clone(), ..self.loader.clone() };
        let Ok(Some(top)) = Opener::new(&loader).discover() else { return false };
        // Only the files that loading reads matter here, and not whether it succeeds.
        drop(meaning(&loader, &top));
        !self.is_top && files.was_read.load(Ordering::Relaxed)
    }

    fn files_with(&self, text: &str) -> Arc<Replaced> {
        let (files, path) = (self.loader.files.clone(), self.file.name.clone());
        Arc::new(Replaced { files, path, text: text.into(), was_read: AtomicBool::new(false) })
    }

    /// How the configurations would behave differently with this text, in words, if they would.
    pub fn objection(&self, before: &[Meaning], text: &str) -> Option<String> {
        match self.meanings(text) {
            Ok(after) if after.len() == before.len() => {
                before.iter().zip(&after).find_map(|(before, after)| before.difference(after))
            }
            _ => Some("the file would not load with it rewritten in this layout; change it by hand".into()),
        }
    }
}

fn meaning(loader: &Loader, document: &Arc<Document>) -> Result<Meaning, LoadError> {
    let built = Builder::new(Opener::new(loader), Strictness::Run).run(document);
    let config =
        built.config.ok_or_else(|| LoadError { diagnostics: built.notes.finish(Strictness::Run) })?;
    Ok(Meaning::of(&config))
}

/// Files of which one has another text.
struct Replaced {
    files: Arc<dyn FileSource>,
    path: String,
    text: String,
    was_read: AtomicBool,
}

impl FileSource for Replaced {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        self.was_read.fetch_or(path == self.path, Ordering::Relaxed);
        if path == self.path { Ok(self.text.clone().into_bytes()) } else { self.files.read(path) }
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        self.files.list()
    }

    fn real_path(&self, path: &str) -> Result<String, FileError> {
        self.files.real_path(path)
    }
}

/// Asks for each URL once, so that every trial sees the same parents.
struct Remembered {
    fetch: Arc<dyn Downloader>,
    answers: Mutex<HashMap<String, Result<HttpReply, String>>>,
}

impl Downloader for Remembered {
    fn get(&self, url: &str) -> std::io::Result<HttpReply> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        answers
            .entry(url.into())
            .or_insert_with(|| self.fetch.get(url).map_err(|e| e.to_string()))
            .clone()
            .map_err(std::io::Error::other)
    }
}
