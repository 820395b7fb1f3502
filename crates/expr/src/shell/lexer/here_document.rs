//! Reads the here-documents (`<<END`) of a shell script.
//!
//! A here-document with a quoted delimiter expands no variables. If it holds a value, it is rewritten with an
//! unquoted delimiter, and the author's `$`, `\` and backticks are kept literal.

use std::ops::Range;

use super::{Lexer, Quoting, ScriptEdit, ShellToken, Symbol, ends_word};
use crate::ExprError;
use crate::error::Result;

const PLAIN_DELIMITER: &str = "VISOR_HERE_DOCUMENT_END";

/// The word after `<<`, which announces a here-document whose body starts on the next line.
pub struct Delimiter {
    word: String,
    span: Range<u32>,
    is_quoted: bool,
    strips_tabs: bool,
}

fn span(tokens: &[ShellToken]) -> Option<Range<u32>> {
    Some(tokens.first()?.span.start..tokens.last()?.span.end)
}

impl Lexer<'_> {
    pub(super) fn delimiter(&mut self) -> Result<Delimiter> {
        let strips_tabs = self.eat('-');
        while self.eat(' ') || self.eat('\t') {}
        let start = self.position;
        let mut word = String::new();
        let mut open_quote = None;
        let mut is_escaped = false;
        while let Some(symbol) = self.peek(0) {
            let Symbol::Char(c) = symbol else {
                let problem = "a value cannot be the delimiter of a here-document; use a fixed word";
                return Err(ExprError::thrown(problem));
            };
            match c {
                _ if std::mem::take(&mut is_escaped) => word.push(c),
                _ if open_quote == Some(c) => open_quote = None,
                _ if open_quote.is_some() => word.push(c),
                _ if ends_word(c) => break,
                '\\' => is_escaped = true,
                '\'' | '"' => open_quote = Some(c),
                _ => word.push(c),
            }
            self.position += 1;
        }
        let written = &self.tokens[start..self.position];
        let is_quoted = written.iter().any(|token| matches!(token.symbol, Symbol::Char('\\' | '\'' | '"')));
        Ok(Delimiter { word, span: span(written).unwrap_or_default(), is_quoted, strips_tabs })
    }

    /// Reads the body of a here-document, and the line that ends it.
    pub(super) fn here_document(&mut self, delimiter: &Delimiter) -> Result<()> {
        let rest = &self.tokens[self.position..];
        let (body, last_line) = split_body(rest, delimiter);
        self.position = (self.position + body.len() + last_line.len() + 1).min(self.tokens.len());

        let mut lexer = self.sub_lexer(body);
        if !delimiter.is_quoted {
            while lexer.peek(0).is_some() {
                lexer.part(Quoting::HereDocument)?;
            }
        } else if body.iter().any(|token| matches!(token.symbol, Symbol::Value(_))) {
            while let Some(symbol) = lexer.peek(0) {
                match symbol {
                    Symbol::Value(index) => lexer.value(index, Quoting::HereDocument),
                    Symbol::Char(c @ ('$' | '\\' | '`')) => {
                        lexer.replace(ScriptEdit::Literal(c, Quoting::HereDocument))
                    }
                    Symbol::Char(_) => lexer.position += 1,
                }
            }
            let spans = [delimiter.span.clone()].into_iter().chain(span(last_line));
            self.edits.extend(spans.map(|span| (span, ScriptEdit::Code(PLAIN_DELIMITER.to_owned()))));
        }
        Ok(())
    }
}

/// Returns the body of a here-document and the line that ends it, which is empty if the script ends first.
fn split_body<'a>(tokens: &'a [ShellToken], delimiter: &Delimiter) -> (&'a [ShellToken], &'a [ShellToken]) {
    let is = |c: char| move |token: &&ShellToken| token.symbol == Symbol::Char(c);
    let (mut start, mut is_continued) = (0, false);
    for line in tokens.split(|token| token.symbol == Symbol::Char('\n')) {
        let tabs = if delimiter.strips_tabs { line.iter().take_while(is('\t')).count() } else { 0 };
        let symbols = line[tabs..].iter().map(|token| token.symbol);
        if !is_continued && symbols.eq(delimiter.word.chars().map(Symbol::Char)) {
            return (&tokens[..start], line);
        }
        is_continued = !delimiter.is_quoted && line.iter().rev().take_while(is('\\')).count() % 2 == 1;
        start += line.len() + 1;
    }
    (tokens, &[])
}
