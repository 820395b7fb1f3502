//! A run's copy of the memory, and the changes that it has yet to save to the shared file.

use super::file::MemoryFile;
use super::lock::FileLock;
use super::{MemoryError, Namespaces};

/// A change to the memory. It is a function, so that it can be applied again to what another run has saved.
type Update = Box<dyn Fn(&mut Namespaces) -> Result<(), MemoryError> + Send>;

#[derive(Default)]
pub(super) struct MemoryStore {
    pub namespaces: Namespaces,
    /// The file to save to, if changes are saved.
    pub file: Option<MemoryFile>,
    /// False under `auto_load: false`. A save then replaces the file with this run's own values.
    pub reloads_file: bool,
    /// The changes that are in `namespaces` but not yet in the file.
    pub unsaved: Vec<Update>,
    /// Set if an unsaved change could not be repeated on top of what another run had saved.
    pub conflict: Option<MemoryError>,
    pub lock: Option<FileLock>,
    /// How often a step has taken sole use of the file. A delayed unlock is dropped if this has grown since.
    pub turns: u64,
}

impl MemoryStore {
    /// Makes a change now, and keeps it until it is saved.
    pub fn update<T>(
        &mut self,
        update: impl Fn(&mut Namespaces) -> Result<T, MemoryError> + Send + 'static,
    ) -> Result<T, MemoryError> {
        let value = update(&mut self.namespaces)?;
        if self.file.is_some() {
            self.unsaved.push(Box::new(move |namespaces| update(namespaces).map(drop)));
        }
        Ok(value)
    }

    /// Loads what other runs have saved, and repeats this run's unsaved changes on top of it.
    pub fn reload(&mut self) {
        // A file that has become unreadable is ignored here. The next save renames it and writes a new one.
        if self.reloads_file
            && let Some(Ok(Some(namespaces))) = self.file.as_mut().map(MemoryFile::load)
        {
            self.namespaces = namespaces;
            for update in &self.unsaved {
                if let Err(error) = update(&mut self.namespaces) {
                    self.conflict = Some(MemoryError::Conflict(Box::new(error)));
                }
            }
        }
    }

    /// Saves the changes and releases the file's lock. It does nothing if this run does not hold the lock.
    pub fn release(&mut self) -> Result<(), MemoryError> {
        let Some(_lock) = self.lock.take() else { return Ok(()) };
        if !self.unsaved.is_empty()
            && let Some(file) = &mut self.file
        {
            let saved = file.save(&self.namespaces);
            saved.map_err(|cause| MemoryError::Unwritable { path: file.path.clone(), cause })?;
            self.unsaved.clear();
        }
        Ok(())
    }
}
