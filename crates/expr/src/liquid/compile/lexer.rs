//! Splits a template into text, outputs (`{{ … }}`) and tags (`{% … %}`).

use regex::regex;

use super::cursor::Cursor;
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum LiquidToken<'a> {
    Text(&'a str),
    Output(Cursor<'a>),
    Tag(Tag<'a>),
}

#[derive(Clone, Copy)]
pub struct Tag<'a> {
    pub name: &'a str,
    pub start: Cursor<'a>,
    pub arguments: Cursor<'a>,
}

pub fn tokenize(source: &str) -> Result<Vec<LiquidToken<'_>>> {
    let mut tokens = Vec::new();
    let mut cursor = Cursor::new(source, 0..source.len());
    loop {
        let rest = cursor.rest();
        let opening = rest.as_bytes().windows(2).position(|pair| pair == b"{{" || pair == b"{%");
        let text = &rest[..opening.unwrap_or(rest.len())];
        cursor.offset += text.len();
        let start = cursor;
        let is_output = cursor.eat_adjacent("{{");
        if !is_output && !cursor.eat_adjacent("{%") {
            tokens.push(LiquidToken::Text(text));
            return Ok(tokens);
        }
        tokens.push(LiquidToken::Text(if cursor.eat_adjacent("-") { text.trim_end() } else { text }));

        let inside = cursor.offset;
        if is_output && !skip_past_output(&mut cursor) {
            return Err(start.error("`{{` is never closed by `}}`"));
        } else if !is_output && !cursor.skip_past("%}") {
            return Err(start.error("`{%` is never closed by `%}`"));
        }
        let mut trims_next = source[inside..cursor.offset - 2].ends_with('-');
        let inside = Cursor::new(source, inside..cursor.offset - 2 - usize::from(trims_next));
        let token =
            if is_output { LiquidToken::Output(inside) } else { LiquidToken::Tag(tag(start, inside)?) };
        match token {
            LiquidToken::Tag(Tag { name: "raw", .. }) => {
                let end = regex!(r"\{%-?\s*endraw\s*(-?)%\}").captures(cursor.rest());
                let end = end.ok_or_else(|| start.error("`raw` is never closed by `endraw`"))?;
                tokens.push(LiquidToken::Text(&cursor.rest()[..end.get_match().start()]));
                cursor.offset += end.get_match().end();
                trims_next = !end[1].is_empty();
            }
            token => tokens.push(token),
        }
        if trims_next {
            cursor.skip_blank();
        }
    }
}

/// Splits the inside of a `{% liquid %}` tag, in which each line is a tag.
pub fn tokenize_lines(mut lines: Cursor<'_>) -> Result<Vec<LiquidToken<'_>>> {
    let mut tokens = Vec::new();
    while !lines.at_end() {
        let line = lines.line();
        tokens.push(LiquidToken::Tag(tag(line, line)?));
    }
    Ok(tokens)
}

fn tag<'a>(start: Cursor<'a>, mut arguments: Cursor<'a>) -> Result<Tag<'a>> {
    let name = if arguments.eat("#") { Some("#") } else { arguments.word() };
    Ok(Tag { name: name.ok_or_else(|| arguments.expected("the name of a tag"))?, start, arguments })
}

/// Moves past the `}}` that closes an output, skipping quoted strings. Returns false if there is none.
fn skip_past_output(cursor: &mut Cursor<'_>) -> bool {
    while !cursor.eat("}}") {
        if cursor.string().is_none() && cursor.next_char().is_none() {
            return false;
        }
    }
    true
}
