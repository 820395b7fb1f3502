//! Writes the shell script: an assignment for each value, then the author's text, which uses them.

use std::ops::Range;

use indexmap::IndexSet;

use super::lexer::{self, Quoting, ScriptEdit, ShellToken, Symbol};
use super::single_quoted;
use crate::ExprError;
use crate::error::Result;
use crate::limits::{MEGABYTE, check_size, check_size_within};
use crate::liquid::TextPiece;

const VARIABLE_PREFIX: &str = "_visor_";
/// The most bytes that the author's text of a command may have. Values count only towards the output limit.
const MAX_CODE: usize = 4 * MEGABYTE;
/// The characters at which a shell splits an unquoted variable into words.
const BLANKS: [char; 3] = [' ', '\t', '\n'];
/// The characters that can make a shell treat an unquoted variable as a glob or an extended glob.
const GLOB: [char; 6] = ['*', '?', '[', ']', '(', '\\'];

pub fn assemble(pieces: &[TextPiece<'_>]) -> Result<String> {
    let tokens = tokenize(pieces)?;
    let code = |span: Range<u32>| {
        let tokens = tokens.get(span.start as usize..span.end as usize).unwrap_or_default();
        tokens.iter().filter_map(|token| if let Symbol::Char(c) = token.symbol { Some(c) } else { None })
    };
    let mut script = ShellScript::default();
    let mut end = 0;
    for (span, edit) in lexer::edits(&tokens)? {
        script.body.extend(code(end..span.start));
        end = span.end;
        match edit {
            ScriptEdit::Code(code) => script.body.push_str(&code),
            ScriptEdit::Literal(c, quoting) => script.word(&c.to_string(), quoting)?,
            ScriptEdit::Value { index, quoting, fills_quotes } => {
                script.value(pieces[index as usize], quoting, fills_quotes)?
            }
        }
    }
    script.body.extend(code(end..tokens.len() as u32));
    script.finish()
}

fn tokenize(pieces: &[TextPiece<'_>]) -> Result<Vec<ShellToken>> {
    let size: usize =
        pieces.iter().map(|piece| if let TextPiece::Code(code) = piece { code.len() } else { 1 }).sum();
    check_size_within(MAX_CODE, size, "the command")?;
    let mut symbols = Vec::new();
    for (index, piece) in (0..).zip(pieces) {
        match piece {
            TextPiece::Code(code) => symbols.extend(code.chars().map(Symbol::Char)),
            _ => symbols.push(Symbol::Value(index)),
        }
    }
    Ok((0..).zip(symbols).map(|(at, symbol)| ShellToken { symbol, span: at..at + 1 }).collect())
}

#[derive(Default)]
struct ShellScript {
    variables: IndexSet<String>,
    body: String,
}

impl ShellScript {
    /// Writes a value. The quotes that a `shell_escape` filter added are normally dropped, since the variable
    /// protects the value. Inside quotes of the other kind or a here-document they are kept, because they are
    /// meant for a second shell, as in `ssh host "ls {{ dir | shell_escape }}"`.
    fn value(&mut self, piece: TextPiece<'_>, quoting: Quoting, fills_quotes: bool) -> Result<()> {
        match piece {
            TextPiece::Escaped { escaped, original } => {
                let is_for_second_shell = match quoting {
                    Quoting::Single => !fills_quotes && escaped.starts_with('"'),
                    Quoting::Double => !fills_quotes && escaped.starts_with('\''),
                    _ => quoting == Quoting::HereDocument,
                };
                self.word(if is_for_second_shell { escaped } else { original }, quoting)
            }
            TextPiece::Value(text) | TextPiece::Code(text) if quoting == Quoting::Unquoted => {
                self.words(text)
            }
            TextPiece::Value(text) | TextPiece::Code(text) => self.word(text, quoting),
        }
    }

    /// Writes `text` so that the shell keeps it as one word.
    fn word(&mut self, text: &str, quoting: Quoting) -> Result<()> {
        match quoting {
            Quoting::Unquoted | Quoting::Pattern => self.expansion("\"", text, "\""),
            Quoting::Single => self.expansion("'\"", text, "\"'"),
            Quoting::Double | Quoting::HereDocument => self.expansion("", text, ""),
            Quoting::Comment => {}
            Quoting::Arithmetic => self.body.push_str(&integer(text)?),
            Quoting::Name if text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
                self.body.push_str(text)
            }
            Quoting::Name => {
                return Err(invalid_value(
                    "in the name of a shell variable must be letters, digits and `_`",
                    text,
                ));
            }
        }
        Ok(())
    }

    /// Writes an unquoted value so that the shell splits it into words as usual (it never does in
    /// `NAME=value`). A word that could be a glob is quoted, so it does not expand to file names.
    fn words(&mut self, text: &str) -> Result<()> {
        if !text.is_empty() && !text.contains(BLANKS) {
            return self.word(text, Quoting::Unquoted);
        }
        let mut plain = String::new();
        for word_and_blank in text.split_inclusive(BLANKS) {
            if word_and_blank.contains(GLOB) {
                let word = word_and_blank.trim_end_matches(BLANKS);
                self.expansion("", &plain, "");
                self.expansion("\"", word, "\"");
                plain = word_and_blank[word.len()..].to_owned();
            } else {
                plain.push_str(word_and_blank);
            }
        }
        self.expansion("", &plain, "");
        Ok(())
    }

    fn expansion(&mut self, before: &str, text: &str, after: &str) {
        let (index, _) = self.variables.insert_full(text.to_owned());
        self.body.push_str(&format!("{before}${{{VARIABLE_PREFIX}{index}}}{after}"));
    }

    /// Returns the script. The assignments go on its first line, so that the line numbers in the shell's
    /// error messages match the author's text.
    fn finish(self) -> Result<String> {
        let assignment =
            |(index, text): (usize, &String)| format!("{VARIABLE_PREFIX}{index}={}; ", single_quoted(text));
        let script = self.variables.iter().enumerate().map(assignment).collect::<String>() + &self.body;
        if script.contains('\0') {
            return Err(ExprError::thrown(
                "a value in the command holds a NUL character, which no shell can take; \
                 pass it through `base64`",
            ));
        }
        check_size(script.len(), "the command")?;
        Ok(script)
    }
}

/// Returns `text` as a number for shell arithmetic. Anything else is refused, because bash runs commands that
/// it finds in an arithmetic operand.
fn integer(text: &str) -> Result<String> {
    match text.trim().parse::<i64>() {
        Ok(number) if number < 0 => Ok(format!("({number})")),
        Ok(number) => Ok(number.to_string()),
        Err(_) => Err(invalid_value("in shell arithmetic must be a whole number", text)),
    }
}

fn invalid_value(rule: &str, text: &str) -> ExprError {
    // A long value is left out rather than cut short, because a secret that is cut would not be masked.
    let shown =
        if text.len() <= 40 { format!("`{text}`") } else { format!("a text of {} bytes", text.len()) };
    ExprError::thrown(format!("a value {rule}, but it is {shown}"))
}
