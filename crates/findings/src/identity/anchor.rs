//! Describes a finding's place by digests, which survive edits elsewhere in its file and reveal no secret.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;

use indexmap::IndexMap;
use sha2::{Digest, Sha256};
use visor_host::Redactor;

use super::FindingOrigin;
use crate::Finding;
use crate::source::{clipped, hide_likely_secrets};

/// This starts every digest. Changing it, or what is hashed, changes ids and so undoes users' dismissals.
const VERSION: &str = "visor/1";
const NEIGHBOUR_DIGITS: usize = 4;
const IN_CHANGE: &str = "c";

/// Returns a digest of `parts` in eight hexadecimal digits.
pub(super) fn digest(parts: &[&str]) -> String {
    let hash = parts
        .iter()
        .fold(Sha256::new_with_prefix(VERSION), |hash, part| hash.chain_update([0]).chain_update(part));
    let hash = hash.finalize();
    format!("{:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
}

/// The parsed form of [`Finding::anchor`].
#[derive(Default)]
pub(super) struct CodeAnchor {
    pub step: String,
    /// A digest of the file's name and the line's text.
    pub code: String,
    /// Which of several identical lines this is, such as `2of3`. It is empty if the line is unknown.
    rank: String,
    /// Digests of the line that opens the enclosing block, the previous line and the next line.
    surroundings: [String; 3],
    /// For a model's finding, the code that must change before it can count as fixed.
    pub basis: Option<Basis>,
    /// For a model's finding, true if the change under review touched its file.
    pub is_in_change: bool,
}

/// The code that a model's finding is about.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Basis {
    /// The finding's `evidence`, which occurs `copies` times in its file and in the change's added lines.
    Quote { copies: usize },
    /// The finding's `evidence`, which is code that the change removes.
    RemovedQuote,
    /// The finding's whole lines, which have this digest.
    Lines(String),
}

impl Basis {
    fn read(text: String) -> Self {
        match text.strip_prefix('q').and_then(|copies| copies.parse().ok()) {
            Some(copies) => Self::Quote { copies },
            None if text == "r" => Self::RemovedQuote,
            None => Self::Lines(text),
        }
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Quote { copies } => write!(f, "q{copies}"),
            Self::RemovedQuote => f.write_str("r"),
            Self::Lines(digest) => f.write_str(digest),
        }
    }
}

impl CodeAnchor {
    pub(super) fn of(finding: &Finding) -> Option<Self> {
        let mut parts = finding.anchor.as_deref()?.split('.').map(str::to_owned);
        let place: Vec<_> = parts.by_ref().take(6).collect();
        let [step, code, rank, surroundings @ ..] = <[String; 6]>::try_from(place).ok()?;
        // An older anchor can end with a digest as its seventh part, which is ignored.
        let (is_in_change, basis) =
            (parts.next().as_deref() == Some(IN_CHANGE), parts.next().map(Basis::read));
        Some(Self { step, code, rank, surroundings, basis, is_in_change })
    }

    /// Returns how many lines of the file had the same text.
    pub(super) fn copies(&self) -> usize {
        self.rank.split_once("of").and_then(|(_, copies)| copies.parse().ok()).unwrap_or(0)
    }

    /// Returns this anchor with the position of `place`, for a finding whose code has moved there.
    pub(super) fn moved_to(self, place: Self) -> Self {
        Self { step: self.step, basis: self.basis, is_in_change: self.is_in_change, ..place }
    }

    pub(super) fn has_code(&self) -> bool {
        !self.rank.is_empty()
    }

    /// Returns how many of the three surrounding lines match, and whether both are the same copy, as `2of3`.
    pub(super) fn closeness(&self, other: &Self) -> (usize, bool) {
        let shared = self.surroundings.iter().zip(&other.surroundings).filter(|(a, b)| a == b).count();
        (shared, self.rank == other.rank)
    }

    pub(super) fn is_same_place(&self, other: &Self) -> bool {
        matches!(self.closeness(other), (2.., _) | (_, true))
    }
}

impl fmt::Display for CodeAnchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}.{}", self.step, self.code, self.rank, self.surroundings.join("."))?;
        match &self.basis {
            Some(basis) => write!(f, ".{}.{basis}", if self.is_in_change { IN_CHANGE } else { "" }),
            None => Ok(()),
        }
    }
}

/// The lines of a file and their nesting, without whitespace or secrets. Anchors are computed from it.
pub(super) struct Outline {
    lines: Vec<OutlineLine>,
    /// Each distinct text, and how many lines have it.
    copies: IndexMap<String, usize>,
}

struct OutlineLine {
    /// The index of the line's text in [`Outline::copies`].
    text: usize,
    /// Its number among identical lines, from 1: in the file, and in blocks that open with the same line.
    nth: (usize, usize),
    /// The indexes of the line that opens the enclosing block, and of the non-blank lines before and after.
    surroundings: [Option<usize>; 3],
}

impl Outline {
    pub(super) fn of(text: &str, redactor: &Redactor) -> Self {
        let mut lines: Vec<OutlineLine> = Vec::new();
        let mut copies: IndexMap<String, usize> = IndexMap::new();
        let mut copies_in_block: HashMap<(Option<usize>, usize), usize> = HashMap::new();
        let mut open_blocks: Vec<(usize, usize)> = Vec::new();
        let mut previous = None;
        for (index, (raw, redacted)) in text.lines().zip(Redactor::redact_patterns(text).lines()).enumerate()
        {
            let mut text = hashable_text(redacted, redactor);
            if raw != redacted {
                // Redacted keys look alike. This digest keeps a test key's dismissal from hiding a real key.
                text += &digest(&[raw.trim()])[..NEIGHBOUR_DIGITS];
            }
            let (indent, is_blank) = (raw.len() - raw.trim_start().len(), text.is_empty());
            while open_blocks.pop_if(|(depth, _)| !is_blank && *depth >= indent).is_some() {}
            let block = open_blocks.last().map(|&(_, opener)| opener);
            let opener = block.map(|opener| lines[opener].text);
            let next = |seen: &mut usize| {
                *seen += 1;
                *seen
            };
            let copy = copies.entry(text);
            let text = copy.index();
            let nth = (next(copy.or_default()), next(copies_in_block.entry((opener, text)).or_default()));
            let surroundings = [block, previous, None];
            if !is_blank {
                lines[previous.unwrap_or(0)..].iter_mut().for_each(|line| line.surroundings[2] = Some(index));
                open_blocks.push((indent, index));
                previous = Some(index);
            }
            lines.push(OutlineLine { text, nth, surroundings });
        }
        Self { lines, copies }
    }

    fn text_of(&self, line: &OutlineLine) -> &str {
        self.copies.get_index(line.text).map_or("", |(text, _)| text)
    }

    fn line(&self, number: u32) -> Option<&OutlineLine> {
        self.lines.get((number as usize).checked_sub(1)?)
    }

    /// Maps each line's digest, as in [`CodeAnchor::code`], to line numbers. `file` is part of the digest.
    pub(super) fn lines_by_code(&self, file: &str) -> HashMap<String, Vec<u32>> {
        let mut by_text = vec![Vec::new(); self.copies.len()];
        for (number, line) in (1..).zip(&self.lines) {
            by_text[line.text].push(number);
        }
        self.copies.keys().map(|text| digest(&[file, text])).zip(by_text).collect()
    }

    /// Returns a digest of the text of these lines.
    pub(super) fn digest_of(&self, lines: RangeInclusive<u32>) -> String {
        let texts: Vec<_> = lines.map_while(|number| Some(self.text_of(self.line(number)?))).collect();
        digest(&texts)
    }

    /// Returns the part of an anchor that says where line `number` of `file` is.
    pub(super) fn place(&self, file: &str, number: u32) -> Option<CodeAnchor> {
        let line = self.line(number)?;
        let surroundings = line.surroundings.map(|index| {
            digest(&[index.map_or("", |index| self.text_of(&self.lines[index]))])[..NEIGHBOUR_DIGITS]
                .to_owned()
        });
        let rank = format!("{}of{}", line.nth.0, self.copies[line.text]);
        Some(CodeAnchor {
            code: digest(&[file, self.text_of(line)]),
            rank,
            surroundings,
            ..CodeAnchor::default()
        })
    }

    /// Returns the finding's anchor, and a key that distinguishes its line from identical lines above it.
    pub(super) fn anchor(&self, finding: &Finding, origin: &FindingOrigin) -> (CodeAnchor, String) {
        let step = digest(&[origin.step]);
        let without_line = |about: &str| {
            let code = digest(&[&finding.file, "", about]);
            (CodeAnchor { step: step.clone(), code, ..CodeAnchor::default() }, String::new())
        };
        if let Some(secret) = finding.secret.as_ref().filter(|secret| secret.found_in.is_some()) {
            return without_line(&secret.digest);
        }
        let Some((line, place)) = self.line(finding.line).zip(self.place(&finding.file, finding.line)) else {
            let about =
                if finding.path().is_some() { finding.evidence.as_ref() } else { Some(&finding.message) };
            return without_line(&hashable_text(
                &Redactor::redact_patterns(about.map_or("", String::as_str)),
                origin.redactor,
            ));
        };
        let duplicate_key =
            if line.nth.0 > 1 { format!("{}.{}", place.surroundings[0], line.nth.1) } else { String::new() };
        (CodeAnchor { step, ..place }, duplicate_key)
    }
}

/// Removes whitespace and likely secrets, because a short password could be guessed from a digest.
fn hashable_text(text: &str, redactor: &Redactor) -> String {
    hide_likely_secrets(&redactor.mask(clipped(text))).split_whitespace().collect()
}
