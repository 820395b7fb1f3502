//! The namespaced store that memory steps, snippets and templates share.
//!
//! Overlapping runs, and a workflow and its children, may share a file. A step that reads and then writes takes
//! a turn, during which it has the file to itself. Every change is also noted until it is saved, so that one
//! made without a turn is added to what others have saved meanwhile, and does not replace it.

mod file;
mod lock;
mod store;
mod update;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Map, Value};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use visor_config::MemoryStorage;

use self::file::MemoryFile;
use self::lock::FileLock;
use self::store::Store;
use self::update::{Operation, Update};

/// How long a run keeps the file after a turn, so that a list of items does not rewrite it for each.
const LINGER: Duration = Duration::from_millis(20);
/// How long a run that was cancelled still waits for the file, in order to save.
const LAST_WAIT: Duration = Duration::from_secs(2);

type Namespaces = IndexMap<String, Map<String, Value>>;

/// Values by namespace and key. A `namespace` of `None` means the configured default.
pub struct Memory {
    default_namespace: String,
    /// The file that changes are saved to.
    path: Option<PathBuf>,
    store: Arc<Mutex<Store>>,
    /// Held by the step of this run whose turn it is.
    queue: Arc<tokio::sync::Mutex<()>>,
}

/// While this lives, no other run or turn changes the file.
struct Turn {
    store: Arc<Mutex<Store>>,
    _place: OwnedMutexGuard<()>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        let (store, number) = (self.store.clone(), locked(&self.store).turns);
        // Without a runtime the run is over, and the lock goes with the store.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(async move {
            tokio::time::sleep(LINGER).await;
            let mut store = locked(&store);
            if store.turns == number {
                // The changes stay unsaved, so the save at the step's end tries again and reports.
                let _ = store.release();
            }
        });
    }
}

fn locked(store: &Mutex<Store>) -> MutexGuard<'_, Store> {
    store.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    /// The store that `config` describes, and a warning if its file could not be read.
    pub(crate) fn open(config: &visor_config::Memory, dir: &Path) -> (Self, Option<String>) {
        let path =
            config.file.as_ref().filter(|_| config.storage == MemoryStorage::File).map(|it| dir.join(it));
        let mut file = path.clone().map(|path| MemoryFile::new(path, config.format));
        let loaded = file.as_mut().filter(|_| config.auto_load).map_or(Ok(None), MemoryFile::load);
        let warning = loaded.as_ref().err().cloned();
        let store = Store {
            namespaces: loaded.ok().flatten().unwrap_or_default(),
            file: file.filter(|_| config.auto_save),
            follows_file: config.auto_load,
            ..Store::default()
        };
        let memory = Self {
            default_namespace: config.namespace.clone(),
            path: path.filter(|_| config.auto_save),
            store: Arc::new(Mutex::new(store)),
            queue: Arc::default(),
        };
        (memory, warning)
    }

    /// Waits until the caller has the file to itself, for as long as it keeps the value that is returned.
    ///
    /// A file that cannot be locked can still be read. Saving a change to it fails, and says why.
    pub async fn turn(&self, cancel: &CancellationToken) -> Option<Box<dyn Send>> {
        let turn = cancel.run_until_cancelled(self.take_turn(self.path.as_ref()?)).await?.ok()?;
        Some(Box::new(turn))
    }

    /// The same for JavaScript, unless its `code` has no use for the memory.
    pub async fn turn_for(&self, code: &str, cancel: &CancellationToken) -> Option<Box<dyn Send>> {
        if code.contains("memory") { self.turn(cancel).await } else { None }
    }

    async fn take_turn(&self, path: &Path) -> Result<Turn, String> {
        let place = self.queue.clone().lock_owned().await;
        let has_lock = {
            let mut store = locked(&self.store);
            store.turns += 1;
            store.lock.is_some()
        };
        if !has_lock {
            let lock = FileLock::acquire(path).await;
            let lock = lock.map_err(|error| format!("cannot save memory to {}: {error}", path.display()))?;
            let mut store = locked(&self.store);
            store.lock = Some(lock);
            store.refresh();
        }
        Ok(Turn { store: self.store.clone(), _place: place })
    }

    /// Saves this run's changes, if there is a file, and takes in those of other runs.
    pub(crate) async fn save(&self, cancel: &CancellationToken) -> Result<(), String> {
        let Some(path) = &self.path else { return Ok(()) };
        let given_up = async {
            cancel.cancelled().await;
            tokio::time::sleep(LAST_WAIT).await;
        };
        if locked(&self.store).unsaved.is_empty() {
            let (is_idle, mut store) = (self.queue.try_lock(), locked(&self.store));
            if is_idle.is_ok() {
                store.release()?;
                store.refresh();
            }
            return store.conflict.take().map_or(Ok(()), Err);
        }
        let turn = tokio::select! {
            turn = self.take_turn(path) => turn,
            () = given_up => Err(format!("cannot save memory to {}: another run is using it", path.display())),
        };
        let mut store = locked(&self.store);
        let saved = turn.as_ref().map_err(String::clone).and_then(|_| store.release());
        // Changes that could not be saved fail the step that made them, and not every later one.
        store.unsaved.clear();
        saved.and(store.conflict.take().map_or(Ok(()), Err))
    }

    fn read<T: Default>(&self, namespace: Option<&str>, read: impl FnOnce(&Map<String, Value>) -> T) -> T {
        let store = locked(&self.store);
        store.namespaces.get(namespace.unwrap_or(&self.default_namespace)).map(read).unwrap_or_default()
    }

    /// Only an increment can fail.
    fn change(&self, key: &str, operation: Operation, namespace: Option<&str>) -> Result<Value, String> {
        let namespace = namespace.unwrap_or(&self.default_namespace).to_owned();
        locked(&self.store).update(Update::Key { namespace, key: key.to_owned(), operation })
    }

    /// The value of `key`.
    pub fn get(&self, key: &str, namespace: Option<&str>) -> Option<Value> {
        self.read(namespace, |values| values.get(key).cloned())
    }

    /// Whether `key` has a value.
    pub fn has(&self, key: &str, namespace: Option<&str>) -> bool {
        self.read(namespace, |values| values.contains_key(key))
    }

    /// The keys, in the order in which they were first set.
    pub fn keys(&self, namespace: Option<&str>) -> Vec<String> {
        self.read(namespace, |values| values.keys().cloned().collect())
    }

    /// Every key with its value.
    pub fn all(&self, namespace: Option<&str>) -> Map<String, Value> {
        self.read(namespace, Map::clone)
    }

    /// Sets `key`.
    pub fn set(&self, key: &str, value: Value, namespace: Option<&str>) {
        _ = self.change(key, Operation::Set(value), namespace);
    }

    /// Adds `value` to the list at `key`, which a single value there begins.
    pub fn append(&self, key: &str, value: Value, namespace: Option<&str>) {
        _ = self.change(key, Operation::Append(value), namespace);
    }

    /// Adds `amount`, or 1 if that is null, to the number at `key`. Returns the sum.
    pub fn increment(&self, key: &str, amount: &Value, namespace: Option<&str>) -> Result<Value, String> {
        let amount = match amount {
            Value::Null => 1.into(),
            Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| amount.clone()),
            other => other.clone(),
        };
        self.change(key, Operation::Increment(amount), namespace)
    }

    /// Removes `key`. Returns whether it was there.
    pub fn delete(&self, key: &str, namespace: Option<&str>) -> bool {
        self.has(key, namespace) && self.change(key, Operation::Delete, namespace) == Ok(true.into())
    }

    /// Empties `namespace`, or all of them.
    pub fn clear(&self, namespace: Option<&str>) {
        _ = locked(&self.store).update(Update::Clear(namespace.map(str::to_owned)));
    }
}
