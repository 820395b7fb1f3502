//! Turns a tool's edits, in bytes, characters or UTF-16 units, into a replacement of whole lines.

use crate::{Finding, digest_of_lines};

/// A longer fix is dropped, because nobody would read it as a suggestion.
pub(super) const MAX_FIX_BYTES: usize = 64 * 1024;

/// What a column or an offset counts.
#[derive(Debug, Clone, Copy)]
pub(super) enum Unit {
    Byte,
    Utf16,
    Char,
}

/// A place between two characters. Lines and columns count from 1, offsets from 0.
#[derive(Debug, Clone, Copy)]
pub(super) enum TextPosition {
    At(u32, u32, Unit),
    /// The end of this line, before its line break.
    EndOf(u32),
    Offset(usize, Unit),
}

#[derive(Debug)]
pub(super) struct LinterEdit {
    pub start: TextPosition,
    pub end: TextPosition,
    pub text: String,
}

/// The text of a file, indexed for converting positions into byte offsets.
pub(super) struct IndexedText<'a> {
    text: &'a str,
    /// The offset of each line in each [`Unit`]. A final line break starts one more, empty line.
    starts: Vec<[usize; 3]>,
}

impl Unit {
    fn width(self, c: char) -> usize {
        match self {
            Self::Byte => c.len_utf8(),
            Self::Utf16 => c.len_utf16(),
            Self::Char => 1,
        }
    }
}

impl<'a> IndexedText<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let (mut starts, mut at) = (vec![[0; 3]], [0; 3]);
        for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            at = [at[0] + line.len(), at[1] + line.encode_utf16().count(), at[2] + line.chars().count()];
            starts.push(at);
        }
        Self { text, starts }
    }

    fn start_of(&self, index: usize) -> usize {
        self.starts.get(index).map_or(self.text.len(), |start| start[0])
    }

    fn index_of(&self, offset: usize, unit: Unit) -> usize {
        self.starts.partition_point(|start| start[unit as usize] <= offset) - 1
    }

    fn byte(&self, position: TextPosition) -> Option<usize> {
        let line = |index: usize| &self.text[self.start_of(index)..self.start_of(index + 1)];
        let (index, mut left, unit) = match position {
            TextPosition::At(line, column, unit) => {
                ((line as usize).checked_sub(1)?, (column as usize).checked_sub(1)?, unit)
            }
            TextPosition::EndOf(number) => {
                let index = (number as usize).checked_sub(1)?;
                (index, line(index).trim_end_matches(['\r', '\n']).len(), Unit::Byte)
            }
            TextPosition::Offset(offset, unit) => {
                let index = self.index_of(offset, unit);
                (index, offset - self.starts[index][unit as usize], unit)
            }
        };
        if index > self.starts.len() || line(index).len() > MAX_FIX_BYTES {
            return None;
        }
        let (mut byte, mut chars) = (self.start_of(index), line(index).chars());
        while left > 0 {
            let c = chars.next()?;
            left = left.checked_sub(unit.width(c))?;
            byte += c.len_utf8();
        }
        Some(byte)
    }

    /// Gives `finding` the replacement that `edits` amount to, unless they do not fit the file, or change
    /// a line above the finding's own.
    pub(super) fn suggest(&self, finding: &mut Finding, edits: &[LinterEdit]) -> Option<()> {
        let mut spans = Vec::new();
        for edit in edits {
            spans.push((self.byte(edit.start)?, self.byte(edit.end)?, edit.text.as_str()));
        }
        spans.sort_by_key(|&(start, end, _)| (start, end));
        let (own_first, own_last) =
            ((finding.line as usize).checked_sub(1)?, finding.last_line() as usize - 1);
        let first = self.index_of(spans.first()?.0, Unit::Byte).min(own_first);
        let last = self.index_of(spans.last()?.1, Unit::Byte).max(own_last);
        let (start, end) = (self.start_of(first), self.start_of(last + 1));
        let old = Some(&self.text[start..end]).filter(|old| old.len() <= MAX_FIX_BYTES)?;

        let (mut new, mut copied) = (String::new(), start);
        for (from, to, text) in spans {
            if from > to {
                return None;
            }
            new.extend([self.text.get(copied..from)?, text]);
            copied = to;
        }
        new += self.text.get(copied..end)?;

        let gains_ending = new.ends_with('\n') && !old.ends_with('\n');
        let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
        let mut old = old.split_at_checked(own_first - first).filter(|(above, _)| new.starts_with(above))?.1;
        let mut new = &new[own_first - first..];
        while old.len() > own_last + 1 - own_first && old.last() == new.last() {
            old = &old[..old.len() - 1];
            new = &new[..new.len() - 1];
        }
        (!old.is_empty()).then(|| replace(finding, old, new, gains_ending))
    }
}

/// Makes `finding` replace the `old` lines, which start at its own line, unless that changes nothing.
pub(super) fn replace(finding: &mut Finding, old: &[&str], new: &[&str], gains_ending: bool) {
    if old == new && !gains_ending {
        return;
    }
    // A blank last line needs its line break, or it would not be a line at all.
    let ending = if new.last().is_some_and(|last| gains_ending || last.is_empty()) { "\n" } else { "" };
    finding.replacement = Some(new.join("\n") + ending);
    finding.replaces = Some(digest_of_lines(old.iter().copied()));
    finding.end_line = (old.len() > 1).then(|| finding.line + old.len() as u32 - 1);
}
