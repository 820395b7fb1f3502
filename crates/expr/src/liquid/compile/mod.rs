//! Compiles Liquid into a minijinja program.
//!
//! The program holds none of the user's text: every string and name is an entry `k[n]` in a table of
//! constants, so nothing that a user writes is ever read as Jinja. Expressions are flattened into assignments
//! to registers, so the program nests only as deeply as the template's blocks.

mod cursor;
mod expression;
mod lexer;
mod partials;
mod tags;

use std::collections::VecDeque;

use minijinja::Value;

use self::cursor::Cursor;
use self::lexer::{Tag, Token};
use crate::error::Result;
use crate::{ExprError, ExprErrorKind};

const MAX_NESTING: usize = 32;

/// minijinja source and what it refers to.
#[derive(Default)]
pub struct Program {
    pub code: String,
    pub constants: Vec<Value>,
    /// The bodies of `block` tags, which run wherever a layout puts them.
    pub blocks: Vec<Program>,
    /// For each line of `code`, its offset in the Liquid source.
    pub offsets: Vec<usize>,
}

pub fn template(source: &str) -> Result<Program> {
    let mut compiler = Compiler { tokens: lexer::tokenize(source)?.into(), ..Compiler::default() };
    compiler.statements(&[])?;
    Ok(compiler.program)
}

/// A program that hands the value of one expression to `run.keep`.
pub fn expression(source: &str) -> Result<Program> {
    let mut compiler = Compiler::default();
    let value = compiler.filtered_value(&mut Cursor::new(source, 0..source.len()))?;
    compiler.call("keep", &[&value]);
    Ok(compiler.program)
}

#[derive(Default)]
struct Compiler<'a> {
    tokens: VecDeque<Token<'a>>,
    program: Program,
    /// Where the tag being compiled starts.
    offset: usize,
    depth: usize,
    /// How many registers the current tag has used.
    registers: usize,
    /// How many tags so far may `break` or `continue`.
    interruptions: usize,
}

impl<'a> Compiler<'a> {
    /// Compiles up to one of the tags named in `ends`, and returns it. `None` is the end of the template.
    ///
    /// A `break` may sit inside a `capture` or an included file, where minijinja's own cannot reach the loop.
    /// So it only sets a flag, and whatever follows a tag that may set it is guarded by that flag.
    fn statements(&mut self, ends: &[&str]) -> Result<Option<Tag<'a>>> {
        let mut is_guarded = false;
        let end = loop {
            let interruptions = self.interruptions;
            match self.tokens.pop_front() {
                None => break None,
                Some(Token::Tag(tag)) if ends.contains(&tag.name) => break Some(tag),
                Some(Token::Tag(tag)) => self.nested(tag.start, |compiler| compiler.tag(tag, ends))?,
                Some(Token::Text("")) => {}
                Some(Token::Text(text)) => {
                    let text = self.constant(text);
                    self.call("write", &[&text]);
                }
                Some(Token::Output(mut inside)) => {
                    self.begin(inside);
                    self.print(&mut inside)?;
                }
            }
            if self.interruptions > interruptions {
                if std::mem::replace(&mut is_guarded, true) {
                    self.emit("endif");
                }
                self.emit("if run.is_running()");
            }
        };
        if is_guarded {
            self.emit("endif");
        }
        if let Some(tag) = end {
            self.begin(tag.start);
        }
        Ok(end)
    }

    /// Compiles the body of `opener` up to one of `ends`, the last of which closes it.
    fn body(&mut self, opener: Tag<'a>, ends: &[&str]) -> Result<Tag<'a>> {
        self.statements(ends)?.ok_or_else(|| never_closed(opener))
    }

    /// Compiles something that can never run, for its syntax errors alone.
    fn discard<T>(&mut self, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.apart(compile).map(|(result, _)| result)
    }

    /// Compiles into a program of its own.
    fn apart<T>(&mut self, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Program)> {
        let outer = std::mem::take(&mut self.program);
        let result = compile(self)?;
        Ok((result, std::mem::replace(&mut self.program, outer)))
    }

    fn nested<T>(&mut self, at: Cursor<'a>, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            let error = at.error(format!("the template is nested deeper than the limit of {MAX_NESTING}"));
            return Err(ExprError { kind: ExprErrorKind::Limit, ..error });
        }
        self.depth += 1;
        let result = compile(self);
        self.depth -= 1;
        result
    }

    fn begin(&mut self, mut at: Cursor<'a>) {
        at.skip_blank();
        self.offset = at.offset;
        self.registers = 0;
    }

    fn print(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let value = self.filtered_value(cursor)?;
        self.call("print", &[&value]);
        Ok(())
    }

    fn constant(&mut self, value: impl Into<Value>) -> String {
        self.program.constants.push(value.into());
        format!("k[{}]", self.program.constants.len() - 1)
    }

    /// Puts the result of a call on `run` in a new register.
    fn compute(&mut self, method: &str, arguments: &[&str]) -> String {
        self.registers += 1;
        let register = format!("r{}", self.registers);
        self.emit(&format!("set {register} = run.{method}({})", arguments.join(", ")));
        register
    }

    fn call(&mut self, method: &str, arguments: &[&str]) {
        self.emit(&format!("do run.{method}({})", arguments.join(", ")));
    }

    fn emit(&mut self, statement: &str) {
        self.program.code.extend(["{% ", statement, "\n%}"]);
        self.program.offsets.push(self.offset);
    }
}

fn never_closed(opener: Tag<'_>) -> ExprError {
    opener.start.error(format!("`{0}` is never closed by `end{0}`", opener.name))
}
