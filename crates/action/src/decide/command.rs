//! Reads a slash command out of a comment.
//!
//! To add a command, give it a variant of [`CommentCommand`] here, carry it out in `commands.rs`, and list it
//! in `replies::help`.

/// Punctuation that people put around a name, including the curly quotes that phones insert.
const PUNCTUATION: [char; 8] = ['"', '\'', '`', '“', '”', '‘', '’', '.'];
/// Invisible characters that come along when text is pasted.
const INVISIBLE: [char; 2] = ['\u{200b}', '\u{feff}'];

/// A comment that begins with a slash. Only its first line is read here; steps see all of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum CommentCommand {
    Review(ReviewArguments),
    /// `/visor dismiss ID [reason]`. Either part may be empty.
    Dismiss {
        id: String,
        reason: String,
    },
    Help,
    Status,
    /// Any other word, which may be a step's name or its `command`.
    Steps {
        word: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct ReviewArguments {
    /// The values of `--check`, and of its old name `--focus`.
    pub checks: Vec<String>,
    /// The words that belong to no option.
    pub words: Vec<String>,
    /// The first option that is unknown, or that lacks its value.
    pub invalid_option: Option<String>,
}

impl CommentCommand {
    pub fn parse(comment: &str) -> Option<Self> {
        let comment = comment.trim_matches(|c: char| c.is_whitespace() || INVISIBLE.contains(&c));
        let (word, rest) = split_first_word(comment.lines().next()?.strip_prefix('/')?);
        let word = word.trim_end_matches([',', ':', '.', '!', '?']);
        let (verb, after_verb) = split_first_word(rest);
        Some(match word.to_lowercase().as_str() {
            "" => return None,
            "review" => Self::Review(ReviewArguments::parse(rest)),
            "help" => Self::Help,
            "status" => Self::Status,
            "visor" if verb.eq_ignore_ascii_case("dismiss") => {
                let (id, reason) = split_first_word(after_verb);
                let id = id.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
                Self::Dismiss { id, reason: reason.to_owned() }
            }
            _ => Self::Steps { word: word.to_owned() },
        })
    }

    pub fn word(&self) -> &str {
        match self {
            Self::Review(_) => "review",
            Self::Dismiss { .. } => "visor",
            Self::Help => "help",
            Self::Status => "status",
            Self::Steps { word } => word,
        }
    }
}

impl ReviewArguments {
    fn parse(text: &str) -> Self {
        let mut arguments = Self::default();
        // Removing the spaces around commas makes `a, b` one word, which is then read as a list.
        let text = text.split(',').map(str::trim).collect::<Vec<_>>().join(",").replace(",--", " --");
        let mut words = text.split_whitespace().peekable();
        while let Some(word) = words.next() {
            // Phones and Macs turn two hyphens into a dash.
            let option = word.strip_prefix("--").or(word.strip_prefix(['—', '–'])).unwrap_or_default();
            if option.is_empty() {
                let names = word.split(',').map(|name| name.trim_matches(|c: char| !c.is_alphanumeric()));
                arguments.words.extend(names.map(String::from));
                continue;
            }
            let (option, value) = option.split_once('=').unwrap_or_else(|| {
                (option, words.next_if(|next| !next.starts_with("--")).unwrap_or_default())
            });
            let value = value.trim_matches(PUNCTUATION);
            if matches!(option, "check" | "checks" | "focus") && !value.is_empty() {
                let names = value.split(',').map(|name| name.trim_matches(PUNCTUATION));
                arguments.checks.extend(names.filter(|name| !name.is_empty()).map(String::from));
            } else if arguments.invalid_option.is_none() {
                arguments.invalid_option = Some(word.to_owned());
            }
        }
        arguments
    }
}

fn split_first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn review(comment: &str) -> ReviewArguments {
        match CommentCommand::parse(comment) {
            Some(CommentCommand::Review(arguments)) => arguments,
            other => unreachable!("{comment} is read as {other:?}"),
        }
    }

    #[test]
    fn chatter_and_quotations_are_no_commands() {
        for comment in ["", "Please /review", "> /review", "`/review`", "```\n/review\n```", "/", "/ review"]
        {
            assert_eq!(CommentCommand::parse(comment), None, "{comment}");
        }
    }

    #[test]
    fn a_command_is_read_as_people_type_it() {
        for comment in
            ["/review", "  /Review\r\nthanks", "/REVIEW please", "/review.", "\u{200b}/review\u{feff}"]
        {
            assert!(matches!(CommentCommand::parse(comment), Some(CommentCommand::Review(_))), "{comment}");
        }
        assert_eq!(CommentCommand::parse("/reviews"), Some(CommentCommand::Steps { word: "reviews".into() }));
    }

    #[test]
    fn a_dismissal_is_read_as_people_paste_it() {
        let read = |comment| match CommentCommand::parse(comment) {
            Some(CommentCommand::Dismiss { id, reason }) => Some(format!("{id}|{reason}")),
            _ => None,
        };
        assert_eq!(read("/visor dismiss 0a1b2c3d").unwrap(), "0a1b2c3d|");
        assert_eq!(read("/Visor  Dismiss `0A1B2C3D`:  by design\r\nmore").unwrap(), "0a1b2c3d|by design");
        assert_eq!(read("/visor dismiss").unwrap(), "|");
        assert_eq!((read("/visor dismissed?"), read("/review dismiss 0a1b2c3d")), (None, None));
    }

    #[test]
    fn options_take_either_form() {
        let arguments = review("/review --check a,b —check=`c` --focus security\n--check d");
        assert_eq!(arguments.checks, ["a", "b", "c", "security"]);
        assert_eq!(arguments.invalid_option, None);
    }

    #[test]
    fn names_lose_their_quotes_and_the_full_stop() {
        assert_eq!(review("/review –check=“a” --check ‘b’, v1.2.").checks, ["a", "b", "v1.2"]);
    }

    #[test]
    fn a_mistyped_option_is_noticed() {
        assert_eq!(review("/review --chek a").invalid_option.as_deref(), Some("--chek"));
        assert_eq!(review("/review --check").invalid_option.as_deref(), Some("--check"));
    }
}
