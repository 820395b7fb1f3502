//! Finds the function or block that encloses a hunk, going by indentation alone.

use std::ops::Range;

use visor_change::{Hunk, LineKind};

/// How far above a hunk the start of its block is looked for.
const MAX_LINES_ABOVE: usize = 400;
const MAX_OPENERS: usize = 3;
const MAX_OPENER_BYTES: usize = 200;

/// Returns the indices of the `lines` to show around `hunk`, in order and all within the range `free`.
///
/// They are the largest enclosing block that fits in `allowance` bytes, and the first lines of the blocks
/// around that one.
pub(crate) fn around(lines: &[&str], hunk: &Hunk, free: Range<usize>, allowance: usize) -> Vec<usize> {
    let start = (hunk.new_start as usize).saturating_sub(1);
    let shown = start..start + hunk.new_lines as usize;
    let new_side = hunk.lines.iter().filter(|line| line.new.is_some()).map(|line| line.text);
    let is_this_file = lines.get(shown.clone()).is_some_and(|there| new_side.eq(there.iter().copied()));
    if !is_this_file || shown.is_empty() {
        return Vec::new();
    }
    let changed =
        hunk.lines.iter().position(|line| line.kind != LineKind::Context && indent(line.text).is_some());
    let Some(changed) = changed else { return Vec::new() };
    let at = start + hunk.lines[..changed].iter().filter(|line| line.new.is_some()).count();
    let above = free.start.max(start.saturating_sub(MAX_LINES_ABOVE))..at;
    let openers = openers(lines, above, indent(hunk.lines[changed].text).unwrap_or(0));

    let size = |range: Range<usize>| range.map(|index| lines[index].len() + 8).sum::<usize>();
    let block_of = |&opener: &usize| {
        let end = block_end(lines, opener, at..free.end.min(lines.len()));
        let block = opener.min(shown.start)..end.max(shown.end);
        (size(block.start..shown.start) + size(shown.end..block.end) <= allowance).then_some(block)
    };
    let block = openers.iter().find_map(block_of).unwrap_or(shown.clone());
    let is_worth_showing = |&index: &usize| {
        let line = lines[index];
        index < block.start && line.len() <= MAX_OPENER_BYTES && !hunk.header.ends_with(line.trim())
    };
    let outer = openers.iter().copied().filter(is_worth_showing).take(MAX_OPENERS);
    outer.chain(block.start..shown.start).chain(shown.end..block.end).collect()
}

/// Returns the lines in `above` that open a block around a line indented by `depth`, outermost first.
fn openers(lines: &[&str], above: Range<usize>, mut depth: usize) -> Vec<usize> {
    let mut found = Vec::new();
    for index in above.rev() {
        if let Some(own) = indent(lines[index]).filter(|&own| own < depth && !continues(lines[index])) {
            depth = own;
            found.push(index);
        }
    }
    found.reverse();
    found
}

/// Returns the index just past the block that `opener` opens. Only the lines in `below` are searched.
fn block_end(lines: &[&str], opener: usize, below: Range<usize>) -> usize {
    let is_outside =
        |&index: &usize| indent(lines[index]).is_some_and(|own| Some(own) <= indent(lines[opener]));
    below.clone().find(is_outside).map_or(below.end, |index| index + usize::from(continues(lines[index])))
}

/// True if the line starts with a bracket or is `end`, and so belongs to a statement that began earlier.
fn continues(line: &str) -> bool {
    line.trim_start().starts_with([')', ']', '}', '{']) || line.trim() == "end"
}

/// Returns the width of the line's indentation, or `None` for a blank line.
fn indent(line: &str) -> Option<usize> {
    line.find(|character: char| !character.is_whitespace())
}

#[cfg(test)]
mod tests {
    use visor_change::{ChangedFile, FileStatus, Patch};

    use super::*;

    const CODE: &str = "impl Till {\n  fn open() {}\n  fn pay(\n    card: Card,\n  ) {\n    check();\n    \
        charge();\n    log();\n  }\n  fn close() {}\n}\nfn other() {}";

    fn numbers(code: &str, allowance: usize) -> Vec<usize> {
        let patch = Patch::Text("@@ -6,0 +7 @@\n+    charge();".into());
        let (file, lines) =
            (ChangedFile::new("a", FileStatus::Modified, patch), Vec::from_iter(code.lines()));
        around(&lines, &file.hunks()[0], 0..usize::MAX, allowance).iter().map(|index| index + 1).collect()
    }

    #[test]
    fn the_largest_block_that_fits_is_shown_under_the_lines_that_open_the_others() {
        assert_eq!(numbers(CODE, 1000), [1, 2, 3, 4, 5, 6, 8, 9, 10, 11]);
        assert_eq!(numbers(CODE, 120), [1, 3, 4, 5, 6, 8, 9]);
        assert_eq!(numbers(CODE, 0), [1, 3]);
    }

    #[test]
    fn a_file_that_does_not_match_the_patch_adds_nothing() {
        assert!(numbers(&CODE.replace("charge", "refund"), 1000).is_empty() && numbers("", 1000).is_empty());
    }
}
