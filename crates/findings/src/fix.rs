//! Writes findings' replacements into the user's files.

pub(crate) mod indentation;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::{fs, iter};

use sha2::{Digest, Sha256};
use visor_host::{FileError, FileSource, Folder, Redactor, join_path};

use crate::Finding;

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NotFixed {
    #[error("it names no line of a file")]
    NoLine,
    #[error("its lines are not what the step saw")]
    Stale,
    #[error("it overlaps another fix; run again")]
    Overlap,
    #[error("it holds a masked secret")]
    Masked,
    #[error("it would mix tabs with spaces")]
    Indentation,
    #[error("the file is outside the repository")]
    Outside,
    #[error("the file is reached through a link")]
    Link,
    #[error("the file's encoding cannot be kept")]
    Encoding,
    #[error(transparent)]
    Read(FileError),
    #[error("cannot write {path}: {cause}")]
    Write { path: String, cause: String },
}

/// Returns the value of [`Finding::replaces`] for these lines, which must be without their line endings.
pub fn digest_of_lines<'a>(lines: impl IntoIterator<Item = &'a str>) -> [u8; 32] {
    let add = |hash: Sha256, line| hash.chain_update(line).chain_update("\n");
    lines.into_iter().fold(Sha256::new(), add).finalize().into()
}

/// Applies the findings' replacements to the files below `root`, and returns the outcome of each.
pub fn apply_fixes<'a>(
    root: &Path,
    findings: impl IntoIterator<Item = &'a Finding>,
) -> Vec<(&'a Finding, Result<(), NotFixed>)> {
    let mut files: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
    for finding in findings.into_iter().filter(|finding| finding.replacement.is_some()) {
        files.entry(&finding.file).or_default().push(finding);
    }
    let mut outcomes = Vec::new();
    for (path, mut findings) in files {
        // Of two fixes that overlap, the one for the more severe finding wins.
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.line));
        let results = fix_file(root, path, &findings).unwrap_or_else(|why| vec![Err(why); findings.len()]);
        outcomes.extend(iter::zip(findings, results));
    }
    outcomes.sort_by_key(|(finding, _)| (&finding.file, finding.line));
    outcomes
}

fn fix_file(root: &Path, path: &str, findings: &[&Finding]) -> Result<Vec<Result<(), NotFixed>>, NotFixed> {
    if !findings.iter().any(|finding| finding.is_located()) {
        return Err(NotFixed::NoLine);
    }
    let path = join_path("", path).map_err(|_| NotFixed::Outside)?;
    let mut ancestors = Path::new(&path).ancestors().filter(|part| !part.as_os_str().is_empty());
    if ancestors.any(|part| root.join(part).is_symlink()) {
        return Err(NotFixed::Link);
    }
    let bytes = Folder::new(root).read(&path).map_err(NotFixed::Read)?;
    let (encoding, body) = Encoding::decode(&bytes)?;
    let mut file = FileFixes {
        lines: body.split_inclusive(|&byte| byte == b'\n').collect(),
        is_unicode: str::from_utf8(&body).is_ok(),
        fixes: BTreeMap::new(),
    };
    let mut results: Vec<_> = findings.iter().map(|finding| file.add(finding)).collect();
    let accepted: Vec<_> = (0..findings.len()).filter(|at| results[*at].is_ok()).collect();
    for position in
        indentation::mixing(&String::from_utf8_lossy(&body), accepted.iter().map(|at| findings[*at]))
    {
        file.fixes.remove(&(findings[accepted[position]].line as usize - 1));
        results[accepted[position]] = Err(NotFixed::Indentation);
    }
    let fixed = file.applied();
    if fixed != body {
        overwrite(&root.join(&path), &encoding.encode(fixed))
            .map_err(|error| NotFixed::Write { path, cause: error.to_string() })?;
    }
    Ok(results)
}

/// The fixes to apply to one file. Lines that no fix touches are never decoded, so they keep every byte.
struct FileFixes<'a> {
    lines: Vec<&'a [u8]>,
    is_unicode: bool,
    /// Each fix, as: index of its first line => (index after its last line, new text).
    fixes: BTreeMap<usize, (usize, &'a str)>,
}

impl<'a> FileFixes<'a> {
    fn add(&mut self, finding: &'a Finding) -> Result<(), NotFixed> {
        let start = (finding.line as usize).checked_sub(1).ok_or(NotFixed::NoLine)?;
        let (end, new) = (finding.last_line() as usize, finding.replacement.as_deref().unwrap_or_default());
        let old = self.lines.get(start..end).ok_or(NotFixed::Stale)?.concat();
        let old = String::from_utf8_lossy(&old);
        if finding.replaces != Some(digest_of_lines(old.lines())) {
            return Err(NotFixed::Stale);
        }
        if Redactor::adds_marker(&old, new) {
            return Err(NotFixed::Masked);
        }
        if !self.is_unicode && !new.is_ascii() {
            return Err(NotFixed::Encoding);
        }
        match self.fixes.range(..end).next_back() {
            Some((&other, &fix)) if (other, fix) == (start, (end, new)) => {}
            Some((_, &(other_end, _))) if other_end > start => return Err(NotFixed::Overlap),
            _ => _ = self.fixes.insert(start, (end, new)),
        }
        Ok(())
    }

    fn applied(&self) -> Vec<u8> {
        let (mut fixed, mut copied) = (Vec::new(), 0);
        for (&start, &(end, new)) in &self.fixes {
            fixed.extend(self.lines[copied..start].concat());
            let ended = self.lines[..end].iter().rfind(|line| line.ends_with(b"\n"));
            let ending = if ended.is_some_and(|line| line.ends_with(b"\r\n")) { "\r\n" } else { "\n" };
            fixed.extend(new.lines().collect::<Vec<_>>().join(ending).bytes());
            if !new.is_empty() && (self.lines[end - 1].ends_with(b"\n") || new.ends_with('\n')) {
                fixed.extend(ending.bytes());
            }
            copied = end;
        }
        fixed.extend(self.lines[copied..].concat());
        fixed
    }
}

/// A file's encoding, according to its byte order mark.
#[derive(Clone, Copy)]
enum Encoding {
    Unmarked,
    Utf8,
    Utf16(fn(u16) -> [u8; 2]),
}

impl Encoding {
    /// Returns the encoding, and the content without the mark. UTF-16 is converted to UTF-8.
    fn decode(bytes: &[u8]) -> Result<(Self, Vec<u8>), NotFixed> {
        let (encoding, body) = match bytes {
            [0xFF, 0xFE, ..] => (Self::Utf16(u16::to_le_bytes), visor_host::text(bytes).into_bytes()),
            [0xFE, 0xFF, ..] => (Self::Utf16(u16::to_be_bytes), visor_host::text(bytes).into_bytes()),
            [0xEF, 0xBB, 0xBF, body @ ..] => (Self::Utf8, body.to_vec()),
            _ => (Self::Unmarked, bytes.to_vec()),
        };
        (encoding.encode(body.clone()) == bytes).then_some((encoding, body)).ok_or(NotFixed::Encoding)
    }

    fn encode(self, body: Vec<u8>) -> Vec<u8> {
        match self {
            Self::Unmarked => body,
            Self::Utf8 => [UTF8_BOM, &body].concat(),
            Self::Utf16(order) => iter::once(0xFEFF)
                .chain(String::from_utf8_lossy(&body).encode_utf16())
                .flat_map(order)
                .collect(),
        }
    }
}

/// Replaces the file in one step, so that a full disk or an interruption leaves the old one.
pub fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let metadata = fs::metadata(path)?;
    if metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    new.write_all(bytes)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // The error is ignored: only root may change the owner, and only root, as in a container, needs to.
        let _ = fchown(new.as_file(), Some(metadata.uid()), Some(metadata.gid()));
    }
    new.as_file().set_permissions(metadata.permissions())?;
    new.persist(path).map(drop).map_err(|refused| refused.error)
}
