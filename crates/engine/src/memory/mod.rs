//! The key-value store that memory steps, snippets and templates share, and that can be saved to a file.
//!
//! Several runs, or a workflow and its children, may use the same file at once. A step that reads a value and
//! then writes it takes a *turn*, during which nobody else can change the file. A change that is made without
//! a turn is remembered until it is saved, and is then repeated on top of what others have saved meanwhile.

mod file;
mod lock;
mod store;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use visor_config::{MemoryConfig, MemoryStorage};

use self::file::{Cause, MemoryFile};
use self::lock::FileLock;
use self::store::MemoryStore;

/// How long a run keeps the file locked after a turn, so that quick turns of many items share one save.
const RELEASE_DELAY: Duration = Duration::from_millis(20);
/// How long a cancelled run still waits for the file's lock, so that it can save its changes.
const WAIT_AFTER_CANCEL: Duration = Duration::from_secs(2);

type Namespaces = IndexMap<String, Map<String, Value>>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MemoryError {
    #[error("Memory starts empty, as {path} cannot be read: {cause}. A save first moves it to {backup}.")]
    Unreadable { path: PathBuf, backup: PathBuf, cause: Cause },
    #[error("cannot save memory to {path}: {cause}")]
    Unwritable { path: PathBuf, cause: Cause },
    #[error("cannot save memory to {path}: another run is using it")]
    InUse { path: PathBuf },
    #[error("cannot add {amount} to `{key}`, which is {current}: both must be numbers")]
    NotANumber { key: String, amount: String, current: Value },
    #[error("another run changed the memory file, and now Visor {0}")]
    Conflict(Box<Self>),
    #[error("memory.{method} needs a key")]
    MissingKey { method: &'static str },
}

/// Values by namespace and key. Passing `None` as a `namespace` means the configured default.
pub struct Memory {
    default_namespace: String,
    save_path: Option<PathBuf>,
    store: Arc<Mutex<MemoryStore>>,
    /// Makes the steps of this run take turns. The file's own lock does the same between runs.
    turn_lock: Arc<tokio::sync::Mutex<()>>,
}

/// A guard that keeps other steps and other runs from changing the memory file.
struct MemoryTurn {
    store: Arc<Mutex<MemoryStore>>,
    _guard: OwnedMutexGuard<()>,
}

impl Drop for MemoryTurn {
    fn drop(&mut self) {
        let (store, number) = (self.store.clone(), self.store.lock().turns);
        // If there is no runtime, the run is over, and dropping the store releases the file's lock.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(async move {
            tokio::time::sleep(RELEASE_DELAY).await;
            let mut store = store.lock();
            if store.turns == number {
                // If this fails, the save at the end of the step tries again and reports the error.
                let _ = store.release();
            }
        });
    }
}

impl Memory {
    /// Opens the memory that `config` describes. If its file cannot be read, the memory starts empty, and the
    /// error is returned too.
    pub(crate) fn open(config: &MemoryConfig, dir: &Path) -> (Self, Option<MemoryError>) {
        let mut store = MemoryStore { reloads_file: config.auto_load, ..MemoryStore::default() };
        let (mut save_path, mut load_error) = (None, None);
        if config.storage == MemoryStorage::File
            && let Some(name) = &config.file
        {
            let mut file = MemoryFile::new(dir.join(name), config.format);
            if config.auto_load {
                match file.load() {
                    Ok(loaded) => store.namespaces = loaded.unwrap_or_default(),
                    Err(error) => load_error = Some(error),
                }
            }
            if config.auto_save {
                store.file = Some(file);
                save_path = Some(dir.join(name));
            }
        }
        let (default_namespace, store) = (config.namespace.clone(), Arc::new(Mutex::new(store)));
        (Self { default_namespace, save_path, store, turn_lock: Arc::default() }, load_error)
    }

    /// Waits until nobody else can change the memory file. That lasts until the returned guard is dropped.
    ///
    /// Returns `None` if there is no file, or it cannot be locked. The memory can still be used in that case,
    /// and a later save reports the error.
    pub async fn turn(&self, cancel: &CancellationToken) -> Option<Box<dyn Send>> {
        let turn = cancel.run_until_cancelled(self.take_turn(self.save_path.as_ref()?)).await?.ok()?;
        Some(Box::new(turn))
    }

    /// Takes a [`Memory::turn`] for a JavaScript snippet, unless its `code` does not mention `memory`.
    pub async fn turn_for(&self, code: &str, cancel: &CancellationToken) -> Option<Box<dyn Send>> {
        if code.contains("memory") { self.turn(cancel).await } else { None }
    }

    async fn take_turn(&self, path: &Path) -> Result<MemoryTurn, MemoryError> {
        let guard = self.turn_lock.clone().lock_owned().await;
        let has_lock = {
            let mut store = self.store.lock();
            store.turns += 1;
            store.lock.is_some()
        };
        if !has_lock {
            let unwritable = |cause| MemoryError::Unwritable { path: path.into(), cause };
            let lock = FileLock::acquire(path).await.map_err(|error| unwritable(error.into()))?;
            let mut store = self.store.lock();
            store.lock = Some(lock);
            store.reload();
        }
        Ok(MemoryTurn { store: self.store.clone(), _guard: guard })
    }

    /// Saves this run's changes, if there is a file, and loads the changes of other runs.
    pub(crate) async fn save(&self, cancel: &CancellationToken) -> Result<(), MemoryError> {
        let Some(path) = &self.save_path else { return Ok(()) };
        if self.store.lock().unsaved.is_empty() {
            let no_turn = self.turn_lock.try_lock();
            let mut store = self.store.lock();
            if no_turn.is_ok() {
                store.release()?;
                store.reload();
            }
            return store.conflict.take().map_or(Ok(()), Err);
        }
        let give_up = cancel.cancelled().then(|()| tokio::time::sleep(WAIT_AFTER_CANCEL));
        let turn = tokio::select! {
            turn = self.take_turn(path) => turn,
            () = give_up => Err(MemoryError::InUse { path: path.clone() }),
        };
        let mut store = self.store.lock();
        let saved = if turn.is_ok() { store.release() } else { Ok(()) };
        // Changes that could not be saved are forgotten, so that they fail only the step that made them.
        store.unsaved.clear();
        let conflict = store.conflict.take();
        // Unlock the store first, because dropping `turn` locks it again.
        drop(store);
        turn.and(saved).and(conflict.map_or(Ok(()), Err))
    }

    fn read<T: Default>(&self, namespace: Option<&str>, read: impl FnOnce(&Map<String, Value>) -> T) -> T {
        let store = self.store.lock();
        store.namespaces.get(namespace.unwrap_or(&self.default_namespace)).map(read).unwrap_or_default()
    }

    /// Changes the values of a namespace. Only an increment can fail, so the other callers ignore the result.
    fn change<T>(
        &self,
        namespace: Option<&str>,
        change: impl Fn(&mut Map<String, Value>) -> Result<T, MemoryError> + Send + 'static,
    ) -> Result<T, MemoryError> {
        let name = namespace.unwrap_or(&self.default_namespace).to_owned();
        self.store.lock().update(move |namespaces| change(namespaces.entry(name.clone()).or_default()))
    }

    /// Returns the value of `key`.
    pub fn get(&self, key: &str, namespace: Option<&str>) -> Option<Value> {
        self.read(namespace, |values| values.get(key).cloned())
    }

    /// True if `key` has a value.
    pub fn has(&self, key: &str, namespace: Option<&str>) -> bool {
        self.read(namespace, |values| values.contains_key(key))
    }

    /// Returns the keys, in the order in which they were first set.
    pub fn keys(&self, namespace: Option<&str>) -> Vec<String> {
        self.read(namespace, |values| values.keys().cloned().collect())
    }

    /// Returns every key with its value.
    pub fn all(&self, namespace: Option<&str>) -> Map<String, Value> {
        self.read(namespace, Map::clone)
    }

    /// Sets `key` to `value`.
    pub fn set(&self, key: &str, value: Value, namespace: Option<&str>) {
        let key = key.to_owned();
        _ = self.change(namespace, move |values| Ok(values.insert(key.clone(), value.clone())));
    }

    /// Adds `value` to the list at `key`. A single value that is already there becomes the first element.
    pub fn append(&self, key: &str, value: Value, namespace: Option<&str>) {
        let key = key.to_owned();
        _ = self.change(namespace, move |values| {
            match values.entry(&key).or_insert_with(|| Value::Array(Vec::new())) {
                Value::Array(items) => items.push(value.clone()),
                single => *single = Value::Array(vec![single.take(), value.clone()]),
            }
            Ok(())
        });
    }

    /// Adds `amount`, or 1 if that is null, to the number at `key`. Returns the sum.
    pub fn increment(
        &self,
        key: &str,
        amount: &Value,
        namespace: Option<&str>,
    ) -> Result<Value, MemoryError> {
        let amount = match amount {
            Value::Null => 1.into(),
            Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| amount.clone()),
            other => other.clone(),
        };
        let key = key.to_owned();
        self.change(namespace, move |values| {
            let current = values.get(&key).cloned().unwrap_or(0.into());
            let Some(sum) = sum(&current, &amount) else {
                return Err(MemoryError::NotANumber {
                    key: key.clone(),
                    amount: amount.to_string(),
                    current,
                });
            };
            values.insert(key.clone(), sum.clone());
            Ok(sum)
        })
    }

    /// Removes `key`. Returns true if it was there.
    pub fn delete(&self, key: &str, namespace: Option<&str>) -> bool {
        if !self.has(key, namespace) {
            return false;
        }
        let (name, key) = (namespace.unwrap_or(&self.default_namespace).to_owned(), key.to_owned());
        let removed = self.store.lock().update(move |namespaces| {
            Ok(namespaces.get_mut(&name).and_then(|values| values.shift_remove(&key)))
        });
        matches!(removed, Ok(Some(_)))
    }

    /// Empties `namespace`. Here `None` means every namespace.
    pub fn clear(&self, namespace: Option<&str>) {
        let cleared = namespace.map(str::to_owned);
        _ = self.store.lock().update(move |namespaces| {
            namespaces.retain(|name, _| cleared.as_ref().is_some_and(|cleared| cleared != name));
            Ok(())
        });
    }
}

fn sum(a: &Value, b: &Value) -> Option<Value> {
    let whole = a.as_i64().zip(b.as_i64()).and_then(|(a, b)| a.checked_add(b)).map(Value::from);
    whole.or_else(|| Some((a.as_f64()? + b.as_f64()?).into()))
}
