//! Extends a model's suggested replacement to whole lines, since models often rewrite only what they quoted.

use super::quote::{Quote, without_whitespace, words};

/// Returns the text that replaces the lines `old`, given that the model would replace `evidence` with `new`.
/// Returns `None` if the extent or the indentation of the replacement is unclear.
pub(crate) fn of_whole_lines(old: &str, evidence: &str, new: &str) -> Option<String> {
    extended(old, evidence, new).filter(|new| !mixes_indentation(old, new))
}

/// True if `new` indents with tabs where `old` uses spaces, or the reverse, so that the intended depth is
/// unknown. It is false if only white space differs, because changing that is then the point of the fix.
fn mixes_indentation(old: &str, new: &str) -> bool {
    let has = |code: &str, blank: char| {
        code.lines()
            .filter(|line| !line.trim_start().starts_with('*'))
            .any(|line| indent(line).contains(blank))
    };
    let brings = |blank, other| has(new, blank) && !has(old, blank) && (has(old, other) || has(new, other));
    (brings('\t', ' ') || brings(' ', '\t')) && without_whitespace(old) != without_whitespace(new)
}

fn extended(old: &str, evidence: &str, new: &str) -> Option<String> {
    let around = Quote::variants(evidence).iter().find_map(|quote| quote.surroundings_in(old));
    let Some((before, after)) = around else { return indented(old, evidence, new) };
    let bare = without_whitespace(new);
    let repeats_the_rest = bare.starts_with(&before) && bare.ends_with(&after);
    let is_indented_like_the_line =
        !indent(old).is_empty() && indent(new) == indent(old) && indent(evidence).is_empty();
    if repeats_the_rest || is_indented_like_the_line {
        indented(old, evidence, new)
    } else {
        spliced(old, evidence.trim(), new.trim())
    }
}

/// Returns `old` with `new` in place of `evidence`. Returns `None` if `new` may be meant to replace more than
/// that: it starts with another word, or repeats words from the rest of the line.
fn spliced(old: &str, evidence: &str, new: &str) -> Option<String> {
    let (before, after) = old.split_once(evidence).filter(|(_, after)| !after.contains(evidence))?;
    let is_borrowed = |word| words(new).any(|it| it == word) && words(evidence).all(|it| it != word);
    let ends_like_the_line = !after.trim().is_empty() && new.ends_with(after.trim());
    let is_clear = words(new).next() == words(evidence).next()
        && !new.contains('\n')
        && !ends_like_the_line
        && !words(before).chain(words(after)).any(is_borrowed);
    is_clear.then(|| format!("{before}{new}{after}"))
}

/// Returns `new` with the indentation of `old`, if the model left the indentation out of its quote too.
fn indented(old: &str, evidence: &str, new: &str) -> Option<String> {
    let margin = indent(old);
    let changes_only_spacing = without_whitespace(old) == without_whitespace(new);
    if margin.is_empty() || !indent(new).is_empty() || changes_only_spacing {
        return Some(new.to_owned());
    }
    let mut further = new.lines().skip(1).filter(|line| !line.trim().is_empty()).peekable();
    if !indent(evidence).is_empty() {
        None
    } else if further.peek().is_none() || further.any(|line| !line.starts_with(margin)) {
        let with_margin = |line: &str| [if line.trim().is_empty() { "" } else { margin }, line].concat();
        Some(new.split_inclusive('\n').map(with_margin).collect())
    } else {
        // Trust that the later lines are indented already only if the quote kept the file's indentation.
        (evidence.trim().contains('\n') && old.contains(evidence.trim())).then(|| format!("{margin}{new}"))
    }
}

/// Returns the indentation of the first line that is not blank.
fn indent(code: &str) -> &str {
    let line = code.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    &line[..line.len() - line.trim_start().len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_for_part_of_a_line_never_takes_the_rest_with_it() {
        let fixed = |new| of_whole_lines("    total = price * qty + tax", "price * qty", new);
        let whole = "    total = price * max(qty,0) + tax";
        for new in ["price * max(qty,0)", whole, whole.trim()] {
            assert_eq!(fixed(new).as_deref(), Some(whole), "{new}");
        }
        for doubtful in ["price * max(qty,0) + tax", "sum = cost(qty)", "price *\nqty * 2"] {
            assert_eq!(fixed(doubtful), None, "{doubtful}");
        }
    }

    #[test]
    fn tabs_and_spaces_are_never_mixed() {
        for (old, new, is_kept) in [
            ("\tcc a.c", "    cc -Wall a.c", false),
            ("    cc a.c", "\tcc -Wall a.c", false),
            ("\tcc a.c", "if x:\n    cc a.c", false),
            ("\tcc a.c", "\t/*\n\t * Why\n\t */\n\tcc a.c", true),
            ("    cc a.c", "\tcc a.c", true),
        ] {
            assert_eq!(of_whole_lines(old, "cc a.c", new).is_some(), is_kept, "{old:?} to {new:?}");
        }
    }

    #[test]
    fn indentation_that_was_left_out_is_restored() {
        for (old, evidence, new, expected) in [
            ("    f=2", "f=2", "f=3", Some("    f=3")),
            ("\tf=2", "", "f=3\n\ng=4", Some("\tf=3\n\n\tg=4")),
            ("    f=2", "f=2", "  f=3", Some("  f=3")),
            ("    f=2", "f=2", "f=2", Some("f=2")),
            ("  if a:\n    b", "if a:\n    b", "if c:\n    d", Some("  if c:\n    d")),
            ("    f=2", "f=2", "if a:\n    f=3", None),
            ("    f=2", "    f=2", "f=3", None),
        ] {
            assert_eq!(of_whole_lines(old, evidence, new).as_deref(), expected, "{old:?} to {new:?}");
        }
    }
}
