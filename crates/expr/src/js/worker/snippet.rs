//! Decides what a snippet's value is, and wraps the snippet in a function that returns it.
//!
//! If a snippet parses as one expression, that is its value. Otherwise it is a function body, whose value is
//! what it returns, or else its final expression statement.

use std::convert::Infallible;
use std::ops::ControlFlow;

use boa_engine::Source;
use boa_engine::ast::visitor::{VisitWith, Visitor};
use boa_engine::ast::{self, Expression, Spanned, Statement, StatementListItem};
use boa_engine::interner::Interner;
use boa_engine::parser::Parser;

use super::failure;
use crate::SourcePosition;
use crate::error::Result;

const RETURN: &str = ";return ";
/// The most places that are tried for inserting a `return`, since each attempt parses the snippet again.
const MAX_ATTEMPTS: usize = 64;

/// A snippet that has been wrapped in a function call, ready to run.
pub struct WrappedCode {
    /// The script to evaluate. The user's code starts on its second line.
    pub script: String,
    lines: usize,
    added_return: Option<SourcePosition>,
}

impl WrappedCode {
    pub fn new(code: &str) -> Result<Self> {
        let code = code.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let parser = BodyParser { is_async: code.contains("await") };
        let opening = if parser.is_async { "(async function () {" } else { "(function () {" };
        let expression = without_final_semicolon(&code);
        let (script, added_return) = if parser.is_expression(expression) {
            (format!("{opening} return (\n{expression}\n) }})()"), None)
        } else if let Some(offset) = parser.final_value(&code)? {
            (format!("{opening}\n{}\n}})()", with_return(&code, offset)), SourcePosition::of(&code, offset))
        } else {
            (format!("{opening}\n{code}\n}})()"), None)
        };
        Ok(WrappedCode { script, lines: code.lines().count(), added_return })
    }

    /// Converts a position in the wrapped script to the position in the user's code.
    pub fn locate(&self, in_script: SourcePosition) -> Option<SourcePosition> {
        let line = in_script.line.checked_sub(1).filter(|line| (1..=self.lines).contains(line))?;
        let column = match self.added_return {
            Some(added) if added.line == line && added.column <= in_script.column => {
                in_script.column.saturating_sub(RETURN.len()).max(added.column)
            }
            _ => in_script.column,
        };
        Some(SourcePosition { line, column })
    }
}

fn without_final_semicolon(code: &str) -> &str {
    code.trim_end_matches(|c: char| c == ';' || c.is_whitespace())
}

fn with_return(code: &str, offset: usize) -> String {
    format!("{}{RETURN}{}", &code[..offset], &code[offset..])
}

#[derive(Clone, Copy)]
struct BodyParser {
    is_async: bool,
}

impl BodyParser {
    /// Parses a function body, and returns its statements apart from empty ones.
    fn parse(self, body: &str) -> Result<Vec<StatementListItem>> {
        let body = Parser::new(Source::from_bytes(body))
            .parse_function_body(&mut Interner::default(), false, self.is_async)
            .map_err(|error| failure::syntax(&error.to_string()))?;
        let statements =
            body.statements().iter().filter(|item| !matches!(statement(item), Some(Statement::Empty)));
        Ok(statements.cloned().collect())
    }

    /// True if `code` is one expression. It must parse inside both `( )` and `[ ]`, since text such as
    /// `a) + (b` would parse inside one kind.
    fn is_expression(self, code: &str) -> bool {
        self.parse(&format!("({code}\n)")).is_ok() && self.parse(&format!("[{code}\n]")).is_ok()
    }

    /// Returns the offset at which to insert `return` so that the body returns its last value, if one is
    /// needed. Boa's syntax tree has no positions for statements, so likely offsets are tried in turn.
    fn final_value(self, code: &str) -> Result<Option<usize>> {
        let statements = match self.parse(code) {
            Ok(statements) => statements,
            Err(error) => return self.final_object(code, None).map(Some).ok_or(error),
        };
        // Boa's parser silently stops at a stray `}`. To detect that, see if an appended statement is parsed.
        if self.parse(&format!("{code}\n;0")).is_ok_and(|longer| longer.len() == statements.len()) {
            return Err(failure::syntax("a `}` closes nothing"));
        }
        let count = Some(statements.len());
        Ok(match statements.last().and_then(statement) {
            Some(Statement::Expression(expression)) => {
                let latest = earliest_offset(expression, code);
                let offsets =
                    code.char_indices().rev().filter(|&(offset, c)| offset <= latest && !c.is_whitespace());
                let follows_word = |offset: usize| code[..offset].ends_with(char::is_alphanumeric);
                let offsets = offsets.map(|(offset, _)| offset).filter(|&offset| !follows_word(offset));
                offsets.take(MAX_ATTEMPTS).find(|&offset| self.returns_at(code, offset, count))
            }
            Some(Statement::Block(_)) => self.final_object(code, count),
            _ => None,
        })
    }

    /// Returns the offset of an object literal that ends the body. Without a `return` before it, such a
    /// literal parses as a block, or not at all.
    fn final_object(self, code: &str, count: Option<usize>) -> Option<usize> {
        let starts_statement =
            |offset: &usize| code[..*offset].trim_end_matches([' ', '\t']).ends_with(['\n', ';']);
        let braces = code.rmatch_indices('{').map(|(offset, _)| offset).filter(starts_statement);
        let is_object = |offset: usize| self.is_expression(without_final_semicolon(&code[offset..]));
        braces.take(MAX_ATTEMPTS).find(|&offset| self.returns_at(code, offset, count) && is_object(offset))
    }

    fn returns_at(self, code: &str, offset: usize, count: Option<usize>) -> bool {
        self.parse(&with_return(code, offset)).is_ok_and(|statements| {
            let last = statements.last().and_then(statement);
            count.is_none_or(|count| count == statements.len())
                && matches!(last, Some(Statement::Return(value)) if value.target().is_some())
        })
    }
}

fn statement(item: &StatementListItem) -> Option<&Statement> {
    match item {
        StatementListItem::Statement(statement) => Some(statement),
        StatementListItem::Declaration(_) => None,
    }
}

/// Returns the offset at which an expression starts. Boa's position for the whole expression cannot be used,
/// because for a call it covers only the arguments.
fn earliest_offset(expression: &Expression, code: &str) -> usize {
    struct Earliest(ast::Position);

    impl<'ast> Visitor<'ast> for Earliest {
        type BreakTy = Infallible;

        fn visit_expression(&mut self, node: &'ast Expression) -> ControlFlow<Infallible> {
            self.0 = self.0.min(node.span().start());
            node.visit_with(self)
        }
    }

    let mut earliest = Earliest(expression.span().start());
    let ControlFlow::Continue(()) = earliest.visit_expression(expression);
    let lines = code.split_inclusive(['\n', '\r', '\u{2028}', '\u{2029}']);
    let line_start: usize = lines.take(earliest.0.line_number() as usize - 1).map(str::len).sum();
    let column = code[line_start..].char_indices().nth(earliest.0.column_number() as usize - 1);
    column.map_or(code.len(), |(offset, _)| line_start + offset)
}
