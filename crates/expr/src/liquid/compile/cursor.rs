//! Reads words, numbers and strings from inside a tag.

use std::ops::Range;

use crate::{ExprError, SourcePosition};

/// A reading position inside a tag. Offsets count from the start of the template.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    source: &'a str,
    pub offset: usize,
    end: usize,
}

fn is_word(c: char) -> bool {
    if c.is_ascii() {
        c.is_ascii_alphanumeric() || "_-?".contains(c)
    } else {
        !c.is_whitespace() && !"“”".contains(c)
    }
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str, range: Range<usize>) -> Self {
        Cursor { source, offset: range.start, end: range.end }
    }

    pub fn rest(&self) -> &'a str {
        &self.source[self.offset..self.end]
    }

    pub fn since(&self, start: usize) -> &'a str {
        self.source[start..self.offset].trim()
    }

    pub fn error(&self, message: impl Into<String>) -> ExprError {
        ExprError::syntax(message).at(self.position())
    }

    pub fn position(&self) -> Option<SourcePosition> {
        SourcePosition::of(self.source, self.offset)
    }

    pub fn expected(&self, what: &str) -> ExprError {
        let mut here = *self;
        here.skip_blank();
        let Some(line) = here.rest().lines().next() else { return here.error(format!("expected {what}")) };
        here.error(format!("expected {what}, found `{}`", line.chars().take(30).collect::<String>()))
    }

    pub fn skip_blank(&mut self) {
        self.offset = self.end - self.rest().trim_start().len();
    }

    pub fn at_end(&mut self) -> bool {
        self.skip_blank();
        self.offset == self.end
    }

    /// Consumes `symbol` if it comes next, with no white space before it.
    pub fn eat_adjacent(&mut self, symbol: &str) -> bool {
        let found = self.rest().starts_with(symbol);
        self.offset += if found { symbol.len() } else { 0 };
        found
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        self.skip_blank();
        self.eat_adjacent(symbol)
    }

    /// Consumes the next word if it is exactly `word`.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.word() == Some(word);
        if found {
            *self = ahead;
        }
        found
    }

    /// Moves past the next occurrence of `text`. If there is none, moves to the end and returns false.
    pub fn skip_past(&mut self, text: &str) -> bool {
        let found = self.rest().find(text);
        self.offset = found.map_or(self.end, |index| self.offset + index + text.len());
        found.is_some()
    }

    /// Consumes the rest of the line, and returns a cursor over it.
    pub fn line(&mut self) -> Cursor<'a> {
        let start = self.offset;
        self.skip_past("\n");
        Cursor::new(self.source, start..self.offset)
    }

    /// Splits the rest into what comes before `name:` and what comes after it.
    pub fn split_off_option(self, name: &str) -> (Cursor<'a>, Option<Cursor<'a>>) {
        let mut ahead = self;
        while !ahead.at_end() {
            let end = ahead.offset;
            match ahead.word() {
                Some(word) if word == name && ahead.eat(":") => return (Cursor { end, ..self }, Some(ahead)),
                None if ahead.string().is_none() => drop(ahead.next_char()),
                _ => {}
            }
        }
        (self, None)
    }

    pub fn word(&mut self) -> Option<&'a str> {
        self.skip_blank();
        let rest = self.rest();
        let word = &rest[..rest.find(|c| !is_word(c)).unwrap_or(rest.len())];
        self.offset += word.len();
        Some(word).filter(|word| !word.is_empty())
    }

    pub fn number(&mut self) -> Option<f64> {
        self.skip_blank();
        let digits = |text: &'a str| text.trim_start_matches(|c: char| c.is_ascii_digit());
        let rest = self.rest();
        let unsigned = rest.strip_prefix(['+', '-']).unwrap_or(rest);
        let mut after = Some(digits(unsigned)).filter(|after| after.len() < unsigned.len())?;
        if !after.starts_with("..") {
            after = after.strip_prefix('.').map_or(after, digits);
        }
        if after.starts_with(is_word) {
            return None;
        }
        let text = &rest[..rest.len() - after.len()];
        self.offset += text.len();
        text.parse().ok()
    }

    /// Consumes a quoted string and resolves its escapes. A string that is never closed runs to the end.
    pub fn string(&mut self) -> Option<String> {
        self.skip_blank();
        let quote = self.rest().chars().next().filter(|c| matches!(c, '"' | '\''))?;
        self.offset += 1;
        let mut units = Vec::new();
        while let Some(c) = self.next_char().filter(|c| *c != quote) {
            match c {
                '\\' => units.extend(self.escape()),
                _ => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
            }
        }
        Some(String::from_utf16_lossy(&units))
    }

    /// Consumes the escape after a backslash, and returns its UTF-16 unit. An unknown escape such as `\q`
    /// stands for the character itself.
    fn escape(&mut self) -> Option<u16> {
        let (radix, max_digits) = match self.rest().chars().next()? {
            '0'..='7' => (8, 3),
            'u' => (16, 4),
            c if c.is_ascii() => {
                self.offset += 1;
                let control = "bfnrtv".find(c).map(|index| b"\x08\x0c\n\r\t\x0b"[index]);
                return Some(control.unwrap_or(c as u8).into());
            }
            _ => return None,
        };
        self.eat_adjacent("u");
        let digits =
            &self.rest()[..self.rest().chars().take(max_digits).take_while(|c| c.is_digit(radix)).count()];
        self.offset += digits.len();
        Some(u16::from_str_radix(digits, radix).unwrap_or(u16::from(b'u')))
    }

    pub fn next_char(&mut self) -> Option<char> {
        let c = self.rest().chars().next()?;
        self.offset += c.len_utf8();
        Some(c)
    }
}
