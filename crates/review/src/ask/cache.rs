//! Keeps replies on disk, so that a request which was answered once is not paid for again.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use visor_host::Redactor;

use crate::blocking;

/// The name of the cache's folder. The version in it must change whenever the format of the entries does.
const FOLDER: &str = "reviews-v1";
const MAX_BYTES: u64 = 64 << 20;
/// The disk space that even the smallest file takes.
const BLOCK_BYTES: u64 = 4096;

/// An answer, with the tool calls that the model made before it answered.
#[derive(Serialize, Deserialize)]
pub(crate) struct CachedReply {
    pub answer: Value,
    pub lookups: Vec<CachedToolCall>,
}

/// A tool call, and the digest of its result.
#[derive(Serialize, Deserialize)]
pub(crate) struct CachedToolCall {
    pub tool: String,
    pub arguments: Value,
    pub digest: String,
}

pub struct StepCache {
    pub replies: Arc<ReplyCache>,
    /// The step's full name, and the index of its item if it has one. Steps do not share replies.
    pub step: (String, Option<usize>),
    /// If true, the step is being retried and wants new answers, so the cache is written but not read.
    pub is_retry: bool,
    pub redactor: Redactor,
}

impl StepCache {
    pub(crate) async fn read(&self, key: &str) -> Option<CachedReply> {
        let is_new_request = self.replies.requested.lock().insert(key.to_owned());
        if !is_new_request || self.is_retry {
            return None;
        }
        let (replies, key) = (self.replies.clone(), key.to_owned());
        blocking(move || replies.read(&key)).await
    }

    pub(crate) async fn write(&self, key: String, reply: CachedReply) -> io::Result<()> {
        let (replies, redactor) = (self.replies.clone(), self.redactor.clone());
        blocking(move || replies.write(&key, &reply, &redactor)).await
    }
}

/// The folder of cached replies, as one run uses it. If it cannot be read or written, reviews only cost more.
pub struct ReplyCache {
    folder: PathBuf,
    /// The keys that this run has looked up. A repeated one comes from a loop, and so skips the cache.
    requested: Mutex<HashSet<String>>,
}

impl ReplyCache {
    /// Returns the cache inside Visor's cache folder `folder`.
    pub fn within(folder: &Path) -> Self {
        Self { folder: folder.join(FOLDER), requested: Mutex::default() }
    }

    fn read(&self, key: &str) -> Option<CachedReply> {
        let file = File::open(self.folder.join(key)).ok()?;
        // Mark the entry as recently used, because pruning removes the oldest files first.
        _ = file.set_modified(SystemTime::now());
        serde_json::from_reader(io::BufReader::new(file)).ok()
    }

    fn write(&self, key: &str, entry: &CachedReply, redactor: &Redactor) -> io::Result<()> {
        let mut entry = serde_json::to_value(entry)?;
        redactor.redact_json(&mut entry);
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(entry.to_string().as_bytes())?;
        file.persist(self.folder.join(key))?;
        Ok(())
    }

    /// Removes the least recently used entries until the rest are within the size limit. It blocks.
    pub fn prune(&self) {
        self.prune_to(MAX_BYTES);
    }

    fn prune_to(&self, max_bytes: u64) {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
            Some((metadata.modified().ok()?, metadata.len().max(BLOCK_BYTES), path))
        };
        let mut entries: Vec<_> =
            fs::read_dir(&self.folder).into_iter().flatten().filter_map(describe).collect();
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > max_bytes {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// Returns the SHA-256 of `texts` in hexadecimal.
pub(crate) fn digest(texts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for text in texts {
        hasher.update((text.len() as u64).to_le_bytes());
        hasher.update(text);
    }
    hex::encode(hasher.finalize())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn entries_are_masked_and_the_one_used_longest_ago_goes_first() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ReplyCache::within(folder.path());
        let redactor = Redactor::default();
        redactor.add("hunter2");
        for (age, key) in [(30, "a"), (20, "b"), (10, "c")] {
            cache
                .write(key, &CachedReply { answer: ["hunter2"].into(), lookups: Vec::new() }, &redactor)
                .unwrap();
            let written = SystemTime::now() - Duration::from_secs(age);
            File::open(cache.folder.join(key)).unwrap().set_modified(written).unwrap();
        }
        assert_eq!(cache.read("a").unwrap().answer[0], "***");
        cache.prune_to(2 * BLOCK_BYTES);
        assert_eq!(["a", "b", "c"].map(|key| cache.read(key).is_some()), [true, false, true]);
    }
}
