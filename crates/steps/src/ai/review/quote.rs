//! Finds the code that a model quoted, however it indented, wrapped or numbered it.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

/// What a diff or a tool puts before a line, and Markdown around it.
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*`*(?:\d+:?(?:\s|$))?\s*[+-]?|`+\s*$").expect("the pattern is valid"));

/// Where a remark of the model's may begin: a comment, an arrow, a dash, a bracket or a closing backtick.
static REMARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|\s)(?:#|//|/\*|<!--|--\s|<-|<=+\s+\pL+\s|←|→|—|–|\^+(?:\s|$)|\(\pL+\s)|`")
        .expect("the pattern is valid")
});
/// A line that holds nothing but a comment.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?://|/\*|<!--|(?:#+|--|\*|;)(?:\s|$))").expect("the pattern is valid")
});
/// Anything shorter is found in most files.
const SHORTEST_TELLING_QUOTE: usize = 6;
/// How many words a remark that nothing introduces may have.
const LONGEST_BARE_REMARK: usize = 30;

/// One reading of a quote.
pub(super) struct Quote {
    /// Its lines, without white space.
    lines: Vec<String>,
    /// The same with their spacing.
    text: String,
}

impl Quote {
    fn of<'a>(lines: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let lines: Vec<_> = lines.into_iter().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        (!lines.is_empty())
            .then(|| Self { text: lines.join("\n"), lines: lines.into_iter().map(squeezed).collect() })
    }

    /// The quote as written; then without line numbers, signs and backticks; then also without the remarks
    /// that a model adds. None if it holds no code.
    pub fn readings(evidence: &str) -> Vec<Self> {
        let written: Vec<_> = evidence.lines().filter(|line| !line.trim_start().starts_with("```")).collect();
        let bare: Vec<_> = written.iter().map(|line| DECORATION.replace_all(line, "")).collect();
        let bare: Vec<_> =
            bare.iter().map(|line| line.trim_end().trim_end_matches("...").trim_end_matches('…')).collect();

        // The code may have a comment of its own before the remark.
        let until = |line: &'_ str, remark: Option<regex::Match>| remark.map_or(line.len(), |it| it.start());
        let before_last = bare.iter().map(|line| &line[..until(line, REMARK.find_iter(line).last())]);
        let before_first = bare.iter().map(|line| &line[..until(line, REMARK.find(line))]);
        let unremarked =
            [Self::of(before_last), Self::of(before_first)].map(|it| it.filter(Self::is_telling));
        [Self::of(written), Self::of(bare.clone())].into_iter().chain(unremarked).flatten().collect()
    }

    /// Itself without its last word, then without its last two, and so on, for a remark in plain words.
    pub fn shortened(&self) -> impl Iterator<Item = Self> {
        let gaps = self.text.rmatch_indices(char::is_whitespace).take(LONGEST_BARE_REMARK);
        // What is cut off must begin as prose does, or invented code could pass for a remark.
        let is_prose = |rest: &str| {
            let mut words = rest.split_whitespace();
            words.next().is_some_and(|word| !word.contains(['(', '=', ';', '.', '[']))
                && words.next().is_some()
        };
        gaps.filter(move |(at, _)| is_prose(&self.text[*at..]))
            .filter_map(|(at, _)| Self::of(self.text[..at].lines()))
            .filter(Self::is_telling)
    }

    /// The code that it quotes.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How many names, keywords and numbers it has.
    pub fn word_count(&self) -> usize {
        self.text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).count()
    }

    /// Whether finding it in a file says anything: it is more than a few signs, and more than comments.
    pub fn is_telling(&self) -> bool {
        let code: String = self.text.lines().filter(|line| !COMMENT.is_match(line)).map(squeezed).collect();
        code.len() >= SHORTEST_TELLING_QUOTE && code.contains(char::is_alphanumeric)
    }

    /// Whether each of its lines is in one of the `texts`, which are squeezed.
    pub fn is_within(&self, texts: &[impl AsRef<str>]) -> bool {
        self.lines.iter().all(|line| texts.iter().any(|text| text.as_ref().contains(line)))
    }

    /// What `code` has before and after it, squeezed, if it reaches from the first line to the last.
    pub fn surroundings_in(&self, code: &str) -> Option<(String, String)> {
        let whole = squeezed(code);
        let (before, after) = whole.split_once(&self.lines.concat())?;
        let (first, last) = (squeezed(code.lines().next()?), squeezed(code.lines().next_back()?));
        (before.len() < first.len() && after.len() < last.len()).then(|| (before.into(), after.into()))
    }

    /// Its most telling line.
    pub fn longest_line(&self) -> Self {
        let longest = self.text.lines().max_by_key(|line| squeezed(line).len()).unwrap_or_default();
        Self { lines: vec![squeezed(longest)], text: longest.to_owned() }
    }
}

/// Numbered lines in which to look for quotes.
#[derive(Default)]
pub(super) struct Listing {
    text: String,
    /// Where each line starts in `text`, and its number.
    starts: Vec<(usize, u32)>,
}

impl<'a> FromIterator<(u32, &'a str)> for Listing {
    fn from_iter<I: IntoIterator<Item = (u32, &'a str)>>(lines: I) -> Self {
        let mut listing = Self::default();
        for (number, line) in lines {
            listing.starts.push((listing.text.len(), number));
            listing.text += &squeezed(line);
        }
        listing
    }
}

impl Listing {
    /// The lines of each occurrence.
    pub fn find(&self, quote: &Quote) -> Vec<RangeInclusive<u32>> {
        let line_at = |at: usize| self.starts[self.starts.partition_point(|(start, _)| *start <= at) - 1].1;
        let quote = quote.lines.concat();
        self.text.match_indices(&quote).map(|(at, _)| line_at(at)..=line_at(at + quote.len() - 1)).collect()
    }

    /// Whether `quote` is there, up to the very end of a line.
    pub fn ends_line_with(&self, quote: &Quote) -> bool {
        let quote = quote.lines.concat();
        let is_line_end =
            |end| end == self.text.len() || self.starts.binary_search_by_key(&end, |(at, _)| *at).is_ok();
        self.text.match_indices(&quote).any(|(at, _)| is_line_end(at + quote.len()))
    }

    pub fn has_line(&self, number: u32) -> bool {
        self.starts.binary_search_by_key(&number, |(_, number)| *number).is_ok()
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

pub(super) fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}
