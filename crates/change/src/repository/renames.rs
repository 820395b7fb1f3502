//! Detects renames, by pairing deleted files with added ones.
//!
//! libgit2's detection scores files differently from git, so line counts would not agree with
//! `git diff --numstat`, and it compares every pair. This module uses git's measure, the share of bytes in
//! common lines, and compares only files that share a rare line.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crate::{ChangedFile, Patch};

/// A line that occurs in more deleted files than this, such as a licence header, is no sign of a rename.
const COMMON_LINE: usize = 32;
const MAX_CHUNK: usize = 64;
/// The similarity score of identical files, as in git.
const MAX_SCORE: usize = 60_000;

pub(super) struct Candidate {
    pub file: ChangedFile,
    pub content: Vec<u8>,
}

impl Candidate {
    fn name(&self) -> &str {
        self.file.path.rsplit('/').next().unwrap_or_default()
    }

    fn has_content(&self) -> bool {
        !self.content.is_empty() || matches!(self.file.patch, Patch::Text(_))
    }

    /// Returns how many of the file's bytes each distinct line accounts for. Long lines count in pieces.
    fn chunks(&self) -> HashMap<&[u8], usize> {
        let mut chunks = HashMap::new();
        for line in self.content.split_inclusive(|byte| *byte == b'\n') {
            for chunk in line.chunks(MAX_CHUNK) {
                *chunks.entry(chunk).or_default() += chunk.len() - usize::from(chunk.ends_with(b"\r\n"));
            }
        }
        chunks
    }
}

/// Returns the renames as (old, new), and the files that are left over. A pair with the same path on both
/// sides is a change of type, such as a file that became a link.
pub(super) fn pair(
    removed: Vec<Candidate>,
    added: Vec<Candidate>,
) -> (Vec<(Candidate, Candidate)>, Vec<ChangedFile>) {
    let mut pairing = Pairing {
        free_old: (0..removed.len()).collect(),
        free_new: (0..added.len()).collect(),
        removed: &removed,
        added: &added,
        pairs: Vec::new(),
    };
    pairing.pair_equal(|candidate| Some(&candidate.file.path));
    pairing.pair_equal(|candidate| candidate.has_content().then(|| (candidate.name(), &candidate.content)));
    pairing.pair_equal(|candidate| candidate.has_content().then_some(&candidate.content));
    pairing.pair_similar();

    let indices = pairing.pairs;
    let mut removed: Vec<_> = removed.into_iter().map(Some).collect();
    let mut added: Vec<_> = added.into_iter().map(Some).collect();
    let pairs =
        indices.into_iter().filter_map(|(old, new)| removed[old].take().zip(added[new].take())).collect();
    (pairs, removed.into_iter().chain(added).flatten().map(|unpaired| unpaired.file).collect())
}

struct Pairing<'a> {
    removed: &'a [Candidate],
    added: &'a [Candidate],
    free_old: BTreeSet<usize>,
    free_new: BTreeSet<usize>,
    pairs: Vec<(usize, usize)>,
}

impl<'a> Pairing<'a> {
    fn take(&mut self, old: usize, new: usize) {
        if self.free_old.contains(&old) && self.free_new.remove(&new) {
            self.free_old.remove(&old);
            self.pairs.push((old, new));
        }
    }

    fn pair_equal<K: Eq + std::hash::Hash>(&mut self, key: impl Fn(&'a Candidate) -> Option<K>) {
        let mut olds: HashMap<K, Vec<usize>> = HashMap::new();
        for &old in self.free_old.iter().rev() {
            if let Some(key) = key(&self.removed[old]) {
                olds.entry(key).or_default().push(old);
            }
        }
        if olds.is_empty() {
            return;
        }
        for new in self.free_new.clone() {
            if let Some(old) = key(&self.added[new]).and_then(|key| olds.get_mut(&key)?.pop()) {
                self.take(old, new);
            }
        }
    }

    fn pair_similar(&mut self) {
        if self.free_old.is_empty() {
            return;
        }
        let (removed, added) = (self.removed, self.added);
        let old_chunks: HashMap<_, _> =
            self.free_old.iter().map(|old| (*old, removed[*old].chunks())).collect();
        // Deleted files are indexed by line and by name, to find likely partners for a new file.
        let mut files_with: HashMap<&[u8], Vec<usize>> = HashMap::new();
        for (old, chunks) in &old_chunks {
            for chunk in chunks.keys().copied().chain([removed[*old].name().as_bytes()]) {
                files_with.entry(chunk).or_default().push(*old);
            }
        }
        files_with.retain(|_, olds| olds.len() <= COMMON_LINE);

        let mut scored = Vec::new();
        for &new in &self.free_new {
            let chunks = added[new].chunks();
            let keys = chunks.keys().copied().chain([added[new].name().as_bytes()]);
            let olds: BTreeSet<_> = keys.filter_map(|key| files_with.get(key)).flatten().copied().collect();
            for old in olds {
                let sizes = (removed[old].content.len(), added[new].content.len());
                let larger = sizes.0.max(sizes.1).max(1);
                if sizes.0.min(sizes.1) * 2 < larger {
                    continue;
                }
                let theirs = &old_chunks[&old];
                let shared: usize =
                    chunks.iter().filter_map(|(chunk, n)| Some(theirs.get(chunk)?.min(n))).sum();
                if shared * 2 >= larger {
                    let same_name = removed[old].name() == added[new].name();
                    // As in git, a file with the same base name is preferred if 75% of the content matches.
                    let is_preferred = same_name && shared * 4 >= larger * 3;
                    scored.push((Reverse((is_preferred, shared * MAX_SCORE / larger, same_name)), new, old));
                }
            }
        }
        scored.sort_unstable();
        for (_, new, old) in scored {
            self.take(old, new);
        }
    }
}
