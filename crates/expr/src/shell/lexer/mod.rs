//! Follows a POSIX shell's quoting rules through a script, to find how each value in it is quoted.

mod here_document;

use std::collections::HashSet;
use std::ops::Range;

use crate::ExprError;
use crate::error::Result;

const MAX_NESTING: usize = 100;
/// The shell's reserved words after which a new command starts.
const COMMAND_PREFIXES: [&str; 10] = ["if", "then", "else", "elif", "while", "until", "do", "time", "!", "{"];

/// One character of the author's text, or the position of one interpolated value.
#[derive(Debug, Clone)]
pub struct ShellToken {
    pub symbol: Symbol,
    /// The range of the script's tokens that this one covers. Inside backticks, a character and the backslash
    /// that escapes it form one token.
    pub span: Range<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Symbol {
    Char(char),
    Value(u32),
}

/// The shell syntax that a value stands inside.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Unquoted,
    Single,
    Double,
    HereDocument,
    /// The value is the pattern in an expansion such as `${name#pattern}`.
    Pattern,
    /// The value is the name in `${name}`.
    Name,
    Arithmetic,
    Comment,
}

/// What replaces a range of tokens in the final script. `fills_quotes` is true if the value is alone in its
/// quotes, as in `"{{ x }}"`. A `Literal` is a character that the author wrote, and that the shell must not
/// read as syntax.
pub enum ScriptEdit {
    Code(String),
    Value { index: u32, quoting: Quoting, fills_quotes: bool },
    Literal(char, Quoting),
}

pub fn edits(tokens: &[ShellToken]) -> Result<Vec<(Range<u32>, ScriptEdit)>> {
    let mut edits = Vec::new();
    Lexer::new(tokens, 0, &mut edits).commands(false)?;
    edits.sort_by_key(|(span, _)| span.start);
    Ok(edits)
}

struct Lexer<'a> {
    tokens: &'a [ShellToken],
    position: usize,
    depth: usize,
    edits: &'a mut Vec<(Range<u32>, ScriptEdit)>,
    arithmetic_starts: HashSet<usize>,
}

impl<'a> Lexer<'a> {
    fn new(tokens: &'a [ShellToken], depth: usize, edits: &'a mut Vec<(Range<u32>, ScriptEdit)>) -> Self {
        Lexer { tokens, position: 0, depth, edits, arithmetic_starts: arithmetic_starts(tokens) }
    }

    fn peek(&self, ahead: usize) -> Option<Symbol> {
        self.tokens.get(self.position + ahead).map(|token| token.symbol)
    }

    fn peek_char(&self) -> Option<char> {
        match self.peek(0)? {
            Symbol::Char(c) => Some(c),
            Symbol::Value(_) => None,
        }
    }

    fn eat(&mut self, c: char) -> bool {
        let found = self.peek_char() == Some(c);
        self.position += usize::from(found);
        found
    }

    /// Consumes the next token, and records `edit` as its replacement.
    fn replace(&mut self, edit: ScriptEdit) {
        self.edits.push((self.tokens[self.position].span.clone(), edit));
        self.position += 1;
    }

    fn value(&mut self, index: u32, quoting: Quoting) {
        let before = self.position.checked_sub(1).map(|before| self.tokens[before].symbol);
        let quote = Some(Symbol::Char(if quoting == Quoting::Single { '\'' } else { '"' }));
        let fills_quotes =
            matches!(quoting, Quoting::Single | Quoting::Double) && before == quote && self.peek(1) == quote;
        self.replace(ScriptEdit::Value { index, quoting, fills_quotes });
    }

    fn nested(&mut self, lex: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.depth >= MAX_NESTING {
            return Err(ExprError::too_deep("the command", MAX_NESTING));
        }
        self.depth += 1;
        lex(self)?;
        self.depth -= 1;
        Ok(())
    }

    /// Returns a lexer for text that the shell parses in a second pass: backticks and here-documents.
    fn sub_lexer<'b>(&'b mut self, tokens: &'b [ShellToken]) -> Lexer<'b> {
        Lexer::new(tokens, self.depth, self.edits)
    }

    /// Reads commands up to the end of the script, or past the `)` that closes them. It tracks `case`
    /// statements, because their patterns also end in `)`.
    fn commands(&mut self, in_parentheses: bool) -> Result<()> {
        let mut here_documents = Vec::new();
        let mut open_cases = 0_usize;
        let mut starts_command = true;
        while self.peek(0).is_some() {
            if self.eat('\n') {
                here_documents.drain(..).try_for_each(|document| self.here_document(&document))?;
                starts_command = true;
            } else if self.eat('#') {
                self.until('\n', Quoting::Comment);
            } else if self.eat('(') {
                self.nested(Self::parentheses)?;
                starts_command = true;
            } else if self.eat(')') {
                if in_parentheses && open_cases == 0 {
                    break;
                }
                starts_command = true;
            } else if self.eat(';') || self.eat('&') || self.eat('|') {
                starts_command = true;
            } else if self.eat('<') {
                if self.eat('<') && !self.eat('<') {
                    here_documents.push(self.delimiter()?);
                }
            } else if self.peek_char() == Some('\\') && self.peek(1) == Some(Symbol::Char('\n')) {
                self.position += 2;
            } else if !(self.eat(' ') || self.eat('\t') || self.eat('>')) {
                let word = self.word()?;
                match word.as_str() {
                    "case" if starts_command => open_cases += 1,
                    "esac" if starts_command => open_cases = open_cases.saturating_sub(1),
                    _ => {}
                }
                starts_command = starts_command && COMMAND_PREFIXES.contains(&word.as_str());
            }
        }
        Ok(())
    }

    /// Reads one word, and returns enough of its spelling to recognise a reserved word.
    fn word(&mut self) -> Result<String> {
        let mut spelling = String::new();
        while self.peek(0).is_some() && !self.peek_char().is_some_and(ends_word) {
            spelling.push(self.peek_char().unwrap_or('$'));
            self.part(Quoting::Unquoted)?;
        }
        Ok(spelling)
    }

    /// Reads one character, value, quoted string or expansion.
    fn part(&mut self, quoting: Quoting) -> Result<()> {
        let has_quotes = matches!(quoting, Quoting::Unquoted | Quoting::Pattern);
        let precedes_value = matches!(self.peek(1), Some(Symbol::Value(_)));
        match self.peek(0) {
            Some(Symbol::Value(index)) => self.value(index, quoting),
            // Drop a backslash before a value. It would only have quoted the value's first character.
            Some(Symbol::Char('\\')) if precedes_value && has_quotes => {
                self.replace(ScriptEdit::Code(String::new()))
            }
            Some(Symbol::Char(c @ ('\\' | '$'))) if precedes_value => {
                self.replace(ScriptEdit::Literal(c, quoting))
            }
            Some(Symbol::Char('\\')) => self.position += 2,
            Some(Symbol::Char(c)) => {
                self.position += 1;
                match c {
                    '\'' if has_quotes => {
                        self.until('\'', Quoting::Single);
                        self.position += 1;
                    }
                    '"' if has_quotes => self.double_quoted()?,
                    '`' => self.nested(|lexer| lexer.backticks(quoting))?,
                    '$' if self.eat('(') => self.nested(Self::parentheses)?,
                    '$' if self.eat('{') => self.nested(|lexer| lexer.parameter(quoting))?,
                    '$' => self.position += usize::from(self.peek_char() == Some('$')),
                    _ => {}
                }
            }
            None => {}
        }
        Ok(())
    }

    /// Reads up to the character `end`, treating no other character as special.
    fn until(&mut self, end: char, quoting: Quoting) {
        while let Some(symbol) = self.peek(0).filter(|symbol| *symbol != Symbol::Char(end)) {
            match symbol {
                Symbol::Value(index) => self.value(index, quoting),
                Symbol::Char(_) => self.position += 1,
            }
        }
    }

    fn double_quoted(&mut self) -> Result<()> {
        while self.peek(0).is_some() && !self.eat('"') {
            self.part(Quoting::Double)?;
        }
        Ok(())
    }

    /// Reads what follows `(` or `$(`. That is arithmetic in `((…))` or `$((…))`, and otherwise commands.
    fn parentheses(&mut self) -> Result<()> {
        if !self.arithmetic_starts.contains(&self.position) {
            return self.commands(true);
        }
        self.arithmetic('(', ')')
    }

    /// Reads past the `close` that matches an `open` already read.
    fn arithmetic(&mut self, open: char, close: char) -> Result<()> {
        let mut depth = 1;
        while depth > 0 && self.peek(0).is_some() {
            depth += i32::from(self.peek_char() == Some(open)) - i32::from(self.peek_char() == Some(close));
            self.part(Quoting::Arithmetic)?;
        }
        Ok(())
    }

    /// Reads what follows `${`. In `${name:offset}` and `${name[index]}`, the last part is arithmetic.
    fn parameter(&mut self, outer: Quoting) -> Result<()> {
        if self.peek_char().is_some_and(|c| "#!@*?$".contains(c)) {
            self.position += 1;
        }
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        while self.peek(0).is_some() && self.peek_char().is_none_or(is_name) {
            self.part(Quoting::Name)?;
        }
        if self.eat('[') {
            self.arithmetic('[', ']')?;
        }
        let has_colon = self.eat(':');
        let quoting = match self.peek_char() {
            Some('-' | '=' | '?' | '+') => outer,
            _ if has_colon || outer == Quoting::Arithmetic => Quoting::Arithmetic,
            _ => Quoting::Pattern,
        };
        while self.peek(0).is_some() && !self.eat('}') {
            if matches!(quoting, Quoting::Double | Quoting::HereDocument) && self.eat('"') {
                self.double_quoted()?;
            } else {
                self.part(quoting)?;
            }
        }
        Ok(())
    }

    /// Reads a command in backticks. The shell removes one level of backslashes from it before parsing it.
    fn backticks(&mut self, outer: Quoting) -> Result<()> {
        let escapable = if outer == Quoting::Double { "$`\\\"" } else { "$`\\" };
        let mut inside = Vec::new();
        while self.peek(0).is_some_and(|symbol| symbol != Symbol::Char('`')) {
            let token = &self.tokens[self.position];
            self.position += 1;
            if token.symbol == Symbol::Char('\\') && self.peek_char().is_some_and(|c| escapable.contains(c)) {
                let escaped = &self.tokens[self.position];
                inside.push(ShellToken { symbol: escaped.symbol, span: token.span.start..escaped.span.end });
                self.position += 1;
            } else {
                inside.push(token.clone());
            }
        }
        self.position += 1;
        self.sub_lexer(&inside).commands(false)
    }
}

/// Returns the position of each `(` whose matching `)` is followed by another `)`, as in `$((1 + 2))`.
fn arithmetic_starts(tokens: &[ShellToken]) -> HashSet<usize> {
    let (mut starts, mut open) = (HashSet::new(), Vec::new());
    for (position, pair) in tokens.windows(2).enumerate() {
        match (pair[0].symbol, pair[1].symbol) {
            (Symbol::Char('('), _) => open.push(position),
            (Symbol::Char(')'), Symbol::Char(')')) => starts.extend(open.pop()),
            (Symbol::Char(')'), _) => _ = open.pop(),
            _ => {}
        }
    }
    starts
}

fn ends_word(c: char) -> bool {
    " \t\n;&|<>()".contains(c)
}
