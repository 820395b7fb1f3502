//! A run's view of the store, and its way to the file that other runs write too.

use super::Namespaces;
use super::file::MemoryFile;
use super::lock::FileLock;
use super::update::Update;

#[derive(Default)]
pub(super) struct Store {
    pub(super) namespaces: Namespaces,
    /// Where to save, if anywhere.
    pub(super) file: Option<MemoryFile>,
    /// False under `auto_load: false`, where a save replaces the file with this run's own values.
    pub(super) follows_file: bool,
    /// The changes that `namespaces` has and the file does not.
    pub(super) unsaved: Vec<Update>,
    /// Why one of them no longer applied, once another run's changes came before it.
    pub(super) conflict: Option<String>,
    pub(super) lock: Option<FileLock>,
    /// How many turns were taken, by which a delayed release sees that another has begun.
    pub(super) turns: u64,
}

impl Store {
    pub(super) fn update(&mut self, update: Update) -> Result<serde_json::Value, String> {
        let kept = self.file.is_some().then(|| update.clone());
        update.apply(&mut self.namespaces).inspect(|_| self.unsaved.extend(kept))
    }

    /// Takes in what other runs have saved, and makes the unsaved changes again on top of it.
    pub(super) fn refresh(&mut self) {
        let Some(file) = self.file.as_mut().filter(|_| self.follows_file) else { return };
        // A file that has become unreadable is moved aside by the next save.
        let Ok(Some(namespaces)) = file.load() else { return };
        self.namespaces = namespaces;
        for update in self.unsaved.iter().cloned() {
            if let Err(problem) = update.apply(&mut self.namespaces) {
                self.conflict = Some(format!("another run changed the memory file, and now Visor {problem}"));
            }
        }
    }

    /// Saves the changes, and lets go of the file. Without the lock it does nothing.
    pub(super) fn release(&mut self) -> Result<(), String> {
        let Some(_lock) = self.lock.take() else { return Ok(()) };
        if let Some(file) = self.file.as_mut().filter(|_| !self.unsaved.is_empty()) {
            file.save(&self.namespaces)?;
            self.unsaved.clear();
        }
        Ok(())
    }
}
