//! Compiles the tags for variables, conditions and loops.

use super::expression::UNDEFINED;
use super::lexer::{self, LiquidToken, Tag};
use super::{Compiler, never_closed};
use crate::ExprError;
use crate::error::Result;

impl<'a> Compiler<'a> {
    /// Compiles one tag. `ends` names the tags that could end the enclosing block, for error messages.
    pub(super) fn tag(&mut self, tag: Tag<'a>, ends: &[&str]) -> Result<()> {
        self.begin(tag.start);
        let mut arguments = tag.arguments;
        match tag.name {
            "assign" => self.assign(tag),
            "capture" => self.capture(tag),
            "if" => self.condition(tag, "endif"),
            "unless" => self.condition(tag, "endunless"),
            "case" => self.case(tag),
            "for" | "tablerow" => self.loop_tag(tag),
            "cycle" => self.cycle(tag),
            "liquid" => self.lines(tag),
            "comment" => self.comment(tag),
            "include" | "render" => self.partial(tag),
            "layout" => self.layout(tag),
            "block" => self.block(tag),
            "readfile" => self.readfile(tag),
            "echo" if arguments.at_end() => Ok(()),
            "echo" => self.print(&mut arguments),
            "#" if arguments.rest().lines().skip(1).all(is_comment_or_blank) => Ok(()),
            "#" => Err(tag.start.error("every line of an inline comment must start with `#`")),
            "break" | "continue" => {
                self.interruptions += 1;
                self.call(tag.name, &[]);
                Ok(())
            }
            "increment" | "decrement" => {
                let name = self.constant(arguments.word().unwrap_or_default());
                self.call(tag.name, &[&name]);
                Ok(())
            }
            _ => Err(unknown(tag, ends)),
        }
    }

    fn assign(&mut self, Tag { mut arguments, .. }: Tag<'a>) -> Result<()> {
        let name = arguments.word().ok_or_else(|| arguments.expected("the name of a variable"))?;
        if !arguments.eat("=") {
            return Err(arguments.expected("`=`"));
        }
        let (name, value) = (self.constant(name), self.filtered_value(&mut arguments)?);
        self.call("assign", &[&name, &value]);
        Ok(())
    }

    fn capture(&mut self, tag: Tag<'a>) -> Result<()> {
        let mut arguments = tag.arguments;
        let name = arguments.word().map(str::to_owned).or_else(|| arguments.string());
        let name = self.constant(name.ok_or_else(|| arguments.expected("the name of a variable"))?);
        self.call("begin_capture", &[]);
        self.body(tag, &["endcapture"])?;
        self.call("assign", &[&name, "run.end_capture()"]);
        Ok(())
    }

    /// Compiles `if` or `unless`. The branches become consecutive tests of a shared flag, so that a long
    /// chain of `elsif` does not nest.
    fn condition(&mut self, opener: Tag<'a>, closer: &str) -> Result<()> {
        let ends = ["elsif", "else", closer];
        let taken = format!("taken{}", self.depth);
        self.emit(&format!("set {taken} = false"));
        let mut branch = opener;
        let mut has_else = false;
        while branch.name != closer {
            if has_else && opener.name == "if" {
                return Err(branch.start.error(format!("`{}` cannot follow `else`", branch.name)));
            }
            self.emit(&format!("if not {taken}"));
            if branch.name == "else" {
                has_else = true;
                if opener.name == "if" {
                    no_arguments(branch)?;
                }
            } else {
                let value = self.filtered_value(&mut branch.arguments)?;
                self.emit("endif");
                let negation = if branch.name == "unless" { "not " } else { "" };
                self.emit(&format!("if not {taken} and {negation}run.is_truthy({value})"));
            }
            self.emit(&format!("set {taken} = true"));
            branch = self.body(opener, &ends)?;
            self.emit("endif");
        }
        if opener.name == "if" { no_arguments(branch) } else { Ok(()) }
    }

    /// Compiles `case`. As in LiquidJS, every `when` that matches runs, not only the first.
    fn case(&mut self, mut opener: Tag<'a>) -> Result<()> {
        const ENDS: [&str; 3] = ["when", "else", "endcase"];
        let (subject, taken) = (format!("subject{}", self.depth), format!("taken{}", self.depth));
        let value = self.filtered_value(&mut opener.arguments)?;
        self.emit(&format!("set {subject} = {value}"));
        self.emit(&format!("set {taken} = false"));
        let mut branch = self.discard(|compiler| compiler.body(opener, &ENDS))?;
        while branch.name == "when" {
            let mut candidates = Vec::new();
            while !branch.arguments.at_end() {
                candidates.push(self.required_value(&mut branch.arguments)?);
                if !branch.arguments.eat(",") {
                    branch.arguments.skip_past("or");
                }
            }
            let candidates = candidates.join(", ");
            self.emit(&format!("if run.is_running() and run.is_among({subject}, [{candidates}])"));
            self.emit(&format!("set {taken} = true"));
            branch = self.body(opener, &ENDS)?;
            self.emit("endif");
        }
        self.emit(&format!("if not {taken}"));
        if branch.name == "else" {
            branch = self.body(opener, &ENDS)?;
        }
        while branch.name == "when" {
            branch = self.body(opener, &ENDS)?;
        }
        self.emit("endif");
        while branch.name != "endcase" {
            branch = self.discard(|compiler| compiler.body(opener, &ENDS))?;
        }
        Ok(())
    }

    fn loop_tag(&mut self, opener: Tag<'a>) -> Result<()> {
        let mut arguments = opener.arguments;
        let variable = arguments.word().ok_or_else(|| arguments.expected("the name of a variable"))?;
        if !arguments.eat_word("in") {
            return Err(arguments.expected("`in`"));
        }
        let start = arguments.offset;
        let collection = self.required_value(&mut arguments)?;
        let name = self.constant(format!("{variable}-{}", arguments.since(start)));
        let (variable, options) = (self.constant(variable), self.options(&mut arguments)?);
        let is_table = opener.name == "tablerow";
        let ends: &[&str] = if is_table { &["endtablerow"] } else { &["else", "endfor"] };

        let interruptions = self.interruptions;
        let items = format!("run.begin_loop({variable}, {name}, {collection}, {options}, {is_table})");
        self.emit(&format!("for item in {items}"));
        self.call("begin_item", &["item"]);
        let mut end = self.body(opener, ends)?;
        self.emit("if not run.end_item()");
        self.emit("break");
        self.emit("endif");
        self.emit("endfor");
        self.interruptions = interruptions;

        self.emit("if run.end_loop() == 0");
        while end.name == "else" {
            no_arguments(end)?;
            end = self.body(opener, ends)?;
        }
        self.emit("endif");
        if is_table { Ok(()) } else { no_arguments(end) }
    }

    fn cycle(&mut self, Tag { mut arguments, .. }: Tag<'a>) -> Result<()> {
        let mut after_group = arguments;
        let mut group = self.value(&mut after_group)?;
        if group.is_some() && after_group.eat(":") {
            arguments = after_group;
        } else {
            group = None;
        }
        let (mut candidates, mut spelling) = (Vec::new(), Vec::new());
        while candidates.is_empty() || !arguments.at_end() {
            let start = arguments.offset;
            candidates.push(self.filtered_value(&mut arguments)?);
            spelling.push(arguments.since(start));
            arguments.skip_past(",");
        }
        let spelling = self.constant(if group.is_some() { String::new() } else { spelling.join(",") });
        let candidates = format!("[{}]", candidates.join(", "));
        self.call("cycle", &[group.as_deref().unwrap_or(UNDEFINED), &spelling, &candidates]);
        Ok(())
    }

    fn lines(&mut self, tag: Tag<'a>) -> Result<()> {
        let outer = std::mem::replace(&mut self.tokens, lexer::tokenize_lines(tag.arguments)?.into());
        self.statements(&[])?;
        self.tokens = outer;
        Ok(())
    }

    fn comment(&mut self, opener: Tag<'a>) -> Result<()> {
        let mut open = 1;
        while open > 0 {
            match self.tokens.pop_front().ok_or_else(|| never_closed(opener))? {
                LiquidToken::Tag(Tag { name: "comment", .. }) => open += 1,
                LiquidToken::Tag(Tag { name: "endcomment", .. }) => open -= 1,
                _ => {}
            }
        }
        Ok(())
    }
}

fn is_comment_or_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim().starts_with('#')
}

fn no_arguments(mut tag: Tag<'_>) -> Result<()> {
    if tag.arguments.at_end() {
        return Ok(());
    }
    let hint =
        if tag.name == "else" && tag.arguments.eat_word("if") { "; did you mean `elsif`?" } else { "" };
    Err(tag.start.error(format!("`{}` takes no arguments{hint}", tag.name)))
}

fn unknown(tag: Tag<'_>, ends: &[&str]) -> ExprError {
    let name = tag.name;
    let is_misplaced = name.starts_with("end") || matches!(name, "else" | "elsif" | "when");
    tag.start.error(match (name, ends.last()) {
        ("elif" | "elseif", _) => format!("unknown tag `{name}`; did you mean `elsif`?"),
        ("set", _) => "unknown tag `set`; did you mean `assign`?".to_owned(),
        (_, Some(closer)) if is_misplaced => format!("expected `{closer}`, found `{name}`"),
        (_, None) if is_misplaced => format!("`{name}` belongs to no open tag"),
        _ => format!("unknown tag `{name}`"),
    })
}
