//! Finds the code that a model quoted, however it indented, wrapped or numbered it.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

/// Matches what a model may copy along with a line: its number, the sign from the diff, and backticks.
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*`*(?:\d+:?(?:\s|$))?\s*[+-]?|`+\s*$").expect("the pattern is valid"));

/// Matches the start of a remark that a model added to a line: a comment, arrow, dash, bracket or backtick.
static REMARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|\s)(?:#|//|/\*|<!--|--\s|<-|<=+\s+\pL+\s|←|→|—|–|\^+(?:\s|$)|\(\pL+\s)|`")
        .expect("the pattern is valid")
});
/// Matches a line that holds nothing but a comment.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?://|/\*|<!--|(?:#+|--|\*|;)(?:\s|$))").expect("the pattern is valid")
});
/// A quote with fewer characters of code than this is found in most files.
const SHORTEST_DISTINCTIVE_QUOTE: usize = 6;
/// The most words that are cut from a quote as a remark, if no comment sign or dash introduces it.
const LONGEST_BARE_REMARK: usize = 30;

/// One interpretation of the text that a model gave as its evidence.
pub(crate) struct Quote {
    /// The quoted lines, without white space.
    lines: Vec<String>,
    /// The quoted lines, with their white space.
    pub text: String,
}

impl Quote {
    fn of<'a>(lines: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let lines: Vec<_> = lines.into_iter().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        (!lines.is_empty()).then(|| Self {
            text: lines.join("\n"),
            lines: lines.into_iter().map(without_whitespace).collect(),
        })
    }

    /// Returns the interpretations of `evidence` to try, in order: as written; without line numbers, signs
    /// and backticks; and also without remarks. The list is empty if `evidence` holds no code.
    pub fn variants(evidence: &str) -> Vec<Self> {
        let written: Vec<_> = evidence.lines().filter(|line| !line.trim_start().starts_with("```")).collect();
        let bare: Vec<_> = written.iter().map(|line| DECORATION.replace_all(line, "")).collect();
        let bare: Vec<_> =
            bare.iter().map(|line| line.trim_end().trim_end_matches("...").trim_end_matches('…')).collect();

        // The model's remark may follow a real comment, so try cutting lines at the last, then at the first.
        let until = |line: &'_ str, remark: Option<regex::Match>| remark.map_or(line.len(), |it| it.start());
        let before_last = bare.iter().map(|line| &line[..until(line, REMARK.find_iter(line).last())]);
        let before_first = bare.iter().map(|line| &line[..until(line, REMARK.find(line))]);
        let unremarked =
            [Self::of(before_last), Self::of(before_first)].map(|it| it.filter(Self::is_distinctive));
        [Self::of(written), Self::of(bare.clone())].into_iter().chain(unremarked).flatten().collect()
    }

    /// Returns the quote with ever more of its last words cut off, in case they are a remark in prose.
    pub fn shortened(&self) -> impl Iterator<Item = Self> {
        let gaps = self.text.rmatch_indices(char::is_whitespace).take(LONGEST_BARE_REMARK);
        // The words that are cut must look like prose, or invented code could pass for a remark.
        let is_prose = |rest: &str| {
            let mut words = rest.split_whitespace();
            words.next().is_some_and(|word| !word.contains(['(', '=', ';', '.', '[']))
                && words.next().is_some()
        };
        gaps.filter(move |(at, _)| is_prose(&self.text[*at..]))
            .filter_map(|(at, _)| Self::of(self.text[..at].lines()))
            .filter(Self::is_distinctive)
    }

    /// True if the quote has enough code, apart from comments, that finding it in a file is no accident.
    pub fn is_distinctive(&self) -> bool {
        let code: String =
            self.text.lines().filter(|line| !COMMENT.is_match(line)).map(without_whitespace).collect();
        code.len() >= SHORTEST_DISTINCTIVE_QUOTE && code.contains(char::is_alphanumeric)
    }

    /// True if each line of the quote is in one of `texts`, whose white space must have been removed.
    pub fn is_within(&self, texts: &[impl AsRef<str>]) -> bool {
        self.lines.iter().all(|line| texts.iter().any(|text| text.as_ref().contains(line)))
    }

    /// Returns the text of `code` before and after the quote, without white space. Returns `None` unless the
    /// quote starts on the first line of `code` and ends on the last.
    pub fn surroundings_in(&self, code: &str) -> Option<(String, String)> {
        let whole = without_whitespace(code);
        let (before, after) = whole.split_once(&self.lines.concat())?;
        let (first, last) =
            (without_whitespace(code.lines().next()?), without_whitespace(code.lines().next_back()?));
        (before.len() < first.len() && after.len() < last.len()).then(|| (before.into(), after.into()))
    }

    pub fn longest_line(&self) -> Self {
        let longest = self.text.lines().max_by_key(|line| without_whitespace(line).len()).unwrap_or_default();
        Self { lines: vec![without_whitespace(longest)], text: longest.to_owned() }
    }
}

/// The numbered lines of a file, joined without white space so that quotes match however they are laid out.
#[derive(Default)]
pub(crate) struct SearchableLines {
    pub text: String,
    /// Where each line starts in `text`, and its number.
    starts: Vec<(usize, u32)>,
}

impl<'a> FromIterator<(u32, &'a str)> for SearchableLines {
    fn from_iter<I: IntoIterator<Item = (u32, &'a str)>>(lines: I) -> Self {
        let mut listing = Self::default();
        for (number, line) in lines {
            listing.starts.push((listing.text.len(), number));
            listing.text += &without_whitespace(line);
        }
        listing
    }
}

impl SearchableLines {
    /// Returns the line numbers of each occurrence of `quote`.
    pub fn find(&self, quote: &Quote) -> Vec<RangeInclusive<u32>> {
        let line_at = |at: usize| self.starts[self.starts.partition_point(|(start, _)| *start <= at) - 1].1;
        let quote = quote.lines.concat();
        self.text.match_indices(&quote).map(|(at, _)| line_at(at)..=line_at(at + quote.len() - 1)).collect()
    }

    /// True if some occurrence of `quote` ends at the end of a line.
    pub fn ends_line_with(&self, quote: &Quote) -> bool {
        let quote = quote.lines.concat();
        let is_line_end =
            |end| end == self.text.len() || self.starts.binary_search_by_key(&end, |(at, _)| *at).is_ok();
        self.text.match_indices(&quote).any(|(at, _)| is_line_end(at + quote.len()))
    }

    pub fn has_line(&self, number: u32) -> bool {
        self.starts.binary_search_by_key(&number, |(_, number)| *number).is_ok()
    }
}

pub(crate) fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Returns the names, keywords and numbers in `code`.
pub(crate) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
