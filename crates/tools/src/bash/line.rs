//! Reads a model's command line into plain commands, and writes those out again for the shell.
//!
//! The shell never sees the model's text, only quoted words, so it runs exactly what was checked.

use super::BashRefusal;

const SEPARATORS: [&str; 5] = ["&&", "||", "|", ";", "\n"];
/// The redirections that write no file.
const HARMLESS_REDIRECTIONS: [&str; 3] = ["2>&1", "2>/dev/null", ">/dev/null"];

#[derive(Debug, Default)]
pub(super) struct SimpleCommand {
    pub words: Vec<String>,
    redirections: Vec<&'static str>,
    /// The operator that joins this command to the next one, such as `&&`.
    separator: &'static str,
}

/// Splits `line` into commands. Shell syntax beyond words, quotes and separators is refused.
pub(super) fn parse(line: &str) -> Result<Vec<SimpleCommand>, BashRefusal> {
    let (mut commands, mut current) = (Vec::new(), SimpleCommand::default());
    let mut rest = line.trim();
    while !rest.is_empty() {
        let starting = |options: &[&'static str]| options.iter().copied().find(|it| rest.starts_with(it));
        let ends_word = |piece: &&str| rest[piece.len()..].chars().next().is_none_or(is_boundary);
        let length = if let Some(separator) = starting(&SEPARATORS) {
            if !current.words.is_empty() {
                commands.push(SimpleCommand { separator, ..std::mem::take(&mut current) });
            } else if separator != "\n" {
                return Err(BashRefusal::MissingCommand(separator));
            }
            separator.len()
        } else if let Some(redirection) = starting(&HARMLESS_REDIRECTIONS).filter(ends_word) {
            current.redirections.push(redirection);
            redirection.len()
        } else if let Some(blank) = starting(&[" ", "\t", "\\\n"]) {
            blank.len()
        } else {
            let (word, length) = word(rest)?;
            current.words.push(word);
            length
        };
        rest = &rest[length..];
    }
    if !current.words.is_empty() {
        commands.push(current);
    }
    if commands.is_empty() { Err(BashRefusal::Empty) } else { Ok(commands) }
}

/// Writes `commands` as a shell script in which every word is quoted.
pub(super) fn script(commands: &[SimpleCommand]) -> String {
    let mut script = String::new();
    for command in commands {
        // Even plain words are quoted, so that none is a keyword or an assignment.
        script.extend(command.words.iter().map(|word| format!("'{}' ", word.replace('\'', r"'\''"))));
        script += &format!("{} {} ", command.redirections.join(" "), command.separator);
    }
    script
}

fn is_boundary(c: char) -> bool {
    " \t\n;|&".contains(c)
}

/// Returns the first word of `text` without its quotes, and the number of bytes that it takes up.
fn word(text: &str) -> Result<(String, usize), BashRefusal> {
    let mut quote = None;
    let mut chars = text.char_indices().peekable();
    let mut end = text.len();
    while let Some((position, c)) = chars.next() {
        let starts_expansion =
            |next: &(usize, char)| next.1.is_alphanumeric() || "_({'@*#?$!".contains(next.1);
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = chars.next(),
            (_, '`') => return Err(BashRefusal::Syntax("command substitution")),
            (_, '$') if chars.peek().is_some_and(starts_expansion) => {
                return Err(BashRefusal::Syntax("substitution with `$`"));
            }
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, '<' | '>') => return Err(BashRefusal::Syntax("redirection")),
            (None, '(' | ')') => return Err(BashRefusal::Syntax("a subshell")),
            (None, '&') if position == 0 => return Err(BashRefusal::Syntax("running in the background")),
            (None, _) if is_boundary(c) => {
                end = position;
                break;
            }
            (None, _) => {}
        }
    }
    match shlex::split(&text[..end]).as_deref() {
        Some([word]) => Ok((word.clone(), end)),
        Some(_) => Err(BashRefusal::Syntax("a comment")),
        None => Err(BashRefusal::OpenQuote),
    }
}
