//! Compiles the tags that read other files.

use super::Compiler;
use super::cursor::Cursor;
use super::expression::UNDEFINED;
use super::lexer::Tag;
use crate::error::Result;

impl<'a> Compiler<'a> {
    /// Compiles `include` or `render`, as in `render "file" for items as item, size: 2`.
    pub(super) fn partial(&mut self, Tag { name, mut arguments, .. }: Tag<'a>) -> Result<()> {
        let file = self.file_name(&mut arguments)?;
        let mut ahead = arguments;
        let keyword = ahead.word().filter(|word| matches!(*word, "with" | "for"));
        let mut binding = UNDEFINED.to_owned();
        if let Some(keyword) = keyword
            && let Some(value) = self.value(&mut ahead)?
        {
            let alias = if ahead.eat_word("as") { ahead.word() } else { None };
            let alias = alias.map_or(UNDEFINED.to_owned(), |alias| self.constant(alias));
            binding = format!("['{keyword}', {value}, {alias}]");
            arguments = ahead;
        }
        let options = self.options(&mut arguments)?;
        self.call(name, &[&file, &options, &binding]);
        self.interruptions += usize::from(name == "include");
        Ok(())
    }

    /// Compiles `layout`, and the rest of the template, which fills the layout's blocks.
    pub(super) fn layout(&mut self, Tag { mut arguments, .. }: Tag<'a>) -> Result<()> {
        if arguments.eat_word("none") {
            return Ok(());
        }
        self.call("begin_layout", &[]);
        self.statements(&[])?;
        self.begin(arguments);
        let (file, options) = (self.file_name(&mut arguments)?, self.options(&mut arguments)?);
        self.call("end_layout", &[&file, &options]);
        Ok(())
    }

    pub(super) fn block(&mut self, mut opener: Tag<'a>) -> Result<()> {
        let name = opener.arguments.string().or_else(|| opener.arguments.word().map(str::to_owned));
        let (_, body) = self.separately(|compiler| compiler.body(opener, &["endblock"]))?;
        let (name, index) = (self.constant(name.unwrap_or_default()), self.program.blocks.len());
        self.program.blocks.push(body);
        self.call("block", &[&name, &format!("blocks[{index}]")]);
        Ok(())
    }

    /// Compiles `readfile EXPRESSION`, which may be followed by `indent: N`.
    pub(super) fn readfile(&mut self, Tag { arguments, .. }: Tag<'a>) -> Result<()> {
        let (mut path, indent) = arguments.split_off_option("indent");
        let path = self.filtered_value(&mut path)?;
        let indent = indent.map(|mut indent| self.required_value(&mut indent)).transpose()?;
        self.call("readfile", &[&path, indent.as_deref().unwrap_or(UNDEFINED)]);
        Ok(())
    }

    /// Compiles a file's name into a pair: the name, and whether it is quoted, and so may contain Liquid.
    fn file_name(&mut self, arguments: &mut Cursor<'a>) -> Result<String> {
        match arguments.string() {
            Some(name) => Ok(format!("[{}, true]", self.constant(name))),
            None => Ok(format!("[{}, false]", self.required_value(arguments)?)),
        }
    }
}
