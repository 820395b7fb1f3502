//! Compiles values, operators and filters. Each function returns the Jinja expression for its result.

use minijinja::Value;

use super::Compiler;
use super::cursor::Cursor;
use crate::error::Result;
use crate::liquid::value::Keyword;

/// The comparison operators. They are tried in order, so `<=` must come before `<`.
const SYMBOLS: [&str; 6] = ["==", "!=", "<=", ">=", "<", ">"];
const WORDS: [&str; 4] = ["contains", "not", "and", "or"];
/// The compiled program never defines this name, so it stands for an undefined value.
pub const UNDEFINED: &str = "nothing";

fn operator(cursor: &mut Cursor<'_>) -> Option<&'static str> {
    let symbol = SYMBOLS.into_iter().find(|symbol| cursor.eat(symbol));
    symbol.or_else(|| WORDS.into_iter().find(|word| cursor.eat_word(word)))
}

/// Operators of equal precedence group from the right, so `a and b or c` is `a and (b or c)`.
fn precedence(operator: &str) -> u8 {
    match operator {
        "and" | "or" => 0,
        "not" => 1,
        _ => 2,
    }
}

impl<'a> Compiler<'a> {
    /// Compiles an expression that is followed by any number of filters.
    pub(super) fn filtered_value(&mut self, cursor: &mut Cursor<'a>) -> Result<String> {
        let mut value = self.operation(cursor)?;
        let first_register = self.registers;
        while !cursor.at_end() && !cursor.rest().starts_with([')', ',']) {
            if !cursor.eat("|") {
                return Err(cursor.expected("`|` and a filter, or the end of the tag"));
            }
            if cursor.at_end() {
                break;
            }
            let name = cursor.word().ok_or_else(|| cursor.expected("the name of a filter"))?;
            let name = self.constant(name);
            let (positional, named) = self.filter_arguments(cursor)?;
            // All filters in a chain write to the same temporary variable, which frees each earlier result.
            self.registers = first_register;
            value = self.compute("filter", &[&name, &value, &positional, &named]);
        }
        Ok(value)
    }

    fn filter_arguments(&mut self, cursor: &mut Cursor<'a>) -> Result<(String, String)> {
        let (mut positional, mut named) = (Vec::new(), Vec::new());
        let has_arguments = cursor.eat(":");
        let mut has_more = has_arguments;
        while has_more {
            let start = cursor.offset;
            if let Some(value) = self.value(cursor)? {
                let name = cursor.since(start);
                if cursor.eat(":") {
                    let value = self.value(cursor)?.unwrap_or(UNDEFINED.to_owned());
                    named.push(format!("{}: {value}", self.constant(name)));
                } else {
                    positional.push(value);
                }
            }
            has_more = cursor.eat(",");
        }
        if !cursor.at_end() && !cursor.rest().starts_with(['|', ')', ',']) {
            let expected = if has_arguments { "`,` or `|`" } else { "`:` after the filter's name" };
            return Err(cursor.expected(expected));
        }
        Ok((format!("[{}]", positional.join(", ")), format!("{{{}}}", named.join(", "))))
    }

    /// Compiles values joined by operators. As in LiquidJS, a missing operand is undefined, and a surplus one
    /// is ignored.
    fn operation(&mut self, cursor: &mut Cursor<'a>) -> Result<String> {
        let (mut operands, mut operators) = (Vec::new(), Vec::new());
        loop {
            if let Some(next) = operator(cursor) {
                let binds_tighter = |earlier: &mut &str| precedence(earlier) > precedence(next);
                while let Some(earlier) = operators.pop_if(binds_tighter) {
                    self.apply(earlier, &mut operands);
                }
                operators.push(next);
            } else if let Some(value) = self.value(cursor)? {
                operands.push(value);
            } else {
                break;
            }
        }
        for operator in operators.into_iter().rev() {
            self.apply(operator, &mut operands);
        }
        operands.into_iter().next().ok_or_else(|| cursor.expected("a value"))
    }

    fn apply(&mut self, operator: &str, operands: &mut Vec<String>) {
        let right = operands.pop().unwrap_or(UNDEFINED.to_owned());
        let left = if operator == "not" { None } else { operands.pop() };
        let left = left.as_deref().unwrap_or(UNDEFINED);
        operands.push(self.compute("operate", &[&format!("'{operator}'"), left, &right]));
    }

    pub(super) fn required_value(&mut self, cursor: &mut Cursor<'a>) -> Result<String> {
        self.value(cursor)?.ok_or_else(|| cursor.expected("a value"))
    }

    /// Compiles a literal, a range or a variable, with any `.key` and `[key]` after it.
    pub(super) fn value(&mut self, cursor: &mut Cursor<'a>) -> Result<Option<String>> {
        let base = match literal(cursor) {
            Some(literal) => Some(self.constant(literal)),
            None if cursor.eat("(") => Some(self.nested(*cursor, |compiler| compiler.range(cursor))?),
            None => None,
        };
        let mut keys: Vec<String> = Vec::new();
        if base.is_none()
            && let Some(name) = cursor.word()
        {
            keys.push(self.constant(name));
        }
        loop {
            if cursor.eat_adjacent("[") {
                let key = self.nested(*cursor, |compiler| compiler.value(cursor))?;
                keys.push(key.unwrap_or_else(|| self.constant("")));
                let end = *cursor;
                if !cursor.skip_past("]") {
                    return Err(end.expected("`]`"));
                }
            } else if !cursor.rest().starts_with("..")
                && cursor.eat_adjacent(".")
                && let Some(key) = cursor.word()
            {
                keys.push(self.constant(key));
            } else {
                break;
            }
        }
        Ok(match base {
            _ if keys.is_empty() => base,
            Some(base) => Some(self.compute("member", &[&base, &keys.join(", ")])),
            None => Some(self.compute("variable", &[&keys.join(", ")])),
        })
    }

    fn range(&mut self, cursor: &mut Cursor<'a>) -> Result<String> {
        let low = self.required_value(cursor)?;
        if !cursor.eat("..") {
            return Err(cursor.expected("`..`: in Liquid, parentheses hold only a range such as (1..5)"));
        }
        let high = self.required_value(cursor)?;
        if !cursor.eat(")") {
            return Err(cursor.expected("`)`"));
        }
        Ok(self.compute("range", &[&low, &high]))
    }

    /// Compiles options such as `limit: 2, reversed` into a map. An option without a value is true.
    pub(super) fn options(&mut self, cursor: &mut Cursor<'a>) -> Result<String> {
        let mut options = Vec::new();
        loop {
            cursor.eat(",");
            let Some(name) = cursor.word() else { break };
            let value = if !cursor.eat(":") {
                None
            } else if name == "offset" && cursor.eat_word("continue") {
                Some(self.constant("continue"))
            } else {
                self.value(cursor)?
            };
            options.push(format!("{}: {}", self.constant(name), value.as_deref().unwrap_or("true")));
        }
        Ok(format!("{{{}}}", options.join(", ")))
    }
}

fn literal(cursor: &mut Cursor<'_>) -> Option<Value> {
    let mut ahead = *cursor;
    let keyword = match ahead.word() {
        Some("true") => Value::from(true),
        Some("false") => Value::from(false),
        Some("nil" | "null") => Value::from(()),
        Some("empty") => Value::from_object(Keyword::Empty),
        Some("blank") => Value::from_object(Keyword::Blank),
        _ => return cursor.string().map(Value::from).or_else(|| cursor.number().map(Value::from)),
    };
    *cursor = ahead;
    Some(keyword)
}
