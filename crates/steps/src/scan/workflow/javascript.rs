//! Follows a script far enough to tell its code from its strings and comments.

/// A position in a JavaScript program.
pub(super) struct ScriptPosition {
    /// The quotes around the whole script in YAML, if it has any.
    yaml_quote: Option<char>,
    /// What ends each string, comment and block that is open, the innermost last.
    closers: Vec<&'static str>,
    has_started: bool,
}

impl ScriptPosition {
    /// Returns the start of `script`, which is given as it is written in YAML.
    pub fn start_of(script: &str) -> Self {
        let yaml_quote = script.chars().next().filter(|first| ['"', '\''].contains(first));
        Self { yaml_quote, closers: Vec::new(), has_started: false }
    }

    pub fn is_in_code(&self) -> bool {
        self.closers.last().is_none_or(|closer| *closer == "}")
    }

    /// Moves past the next piece of the script.
    pub fn advance(&mut self, piece: &str) {
        let is_first = !std::mem::replace(&mut self.has_started, true);
        let piece =
            self.yaml_quote.filter(|_| is_first).and_then(|it| piece.strip_prefix(it)).unwrap_or(piece);
        let piece = match self.yaml_quote {
            Some('"') => piece.replace("\\\"", "\"").replace("\\n", "\n"),
            Some(_) => piece.replace("''", "'"),
            None => piece.to_owned(),
        };
        let mut rest = piece.as_bytes();
        while !rest.is_empty() {
            rest = rest.get(self.read(rest)..).unwrap_or_default();
        }
    }

    /// Reads the start of `rest`, and returns how many bytes that took.
    fn read(&mut self, rest: &[u8]) -> usize {
        const CODE: &[(&str, &str)] =
            &[("'", "'"), ("\"", "\""), ("`", "`"), ("{", "}"), ("//", "\n"), ("/*", "*/")];
        let closer = self.closers.last().copied();
        // A quote in a regular expression opens no string, so the line's end undoes that mistake.
        let ends_line = matches!(closer, Some("'" | "\"")) && rest.starts_with(b"\n");
        if let Some(closer) = closer.filter(|closer| ends_line || rest.starts_with(closer.as_bytes())) {
            self.closers.pop();
            return closer.len();
        }
        let pairs: &[(&str, &str)] = match closer {
            None | Some("}") => CODE,
            Some("`") => &[("${", "}")],
            Some(_) => &[],
        };
        match pairs.iter().find(|(opener, _)| rest.starts_with(opener.as_bytes())) {
            Some(&(opener, closer)) => {
                self.closers.push(closer);
                opener.len()
            }
            None if rest.starts_with(b"\\") => 2,
            None => 1,
        }
    }
}
