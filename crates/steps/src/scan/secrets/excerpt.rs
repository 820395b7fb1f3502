//! A credential with the text around it, from which its use can be told.

use visor_host::credentials::CredentialMatch;

/// How much is kept on each side. The limit keeps a scan linear when a long line holds many credentials.
const CONTEXT_BYTES: usize = 400;
/// How far before a credential its variable's name is looked for.
const NAME_BYTES: usize = 80;
const COMMENT_STARTS: [&str; 5] = ["//", "#", "/*", "* ", "-- "];

pub(super) struct Excerpt<'a> {
    pub before: &'a str,
    pub token: &'a str,
    /// The part of the token that is random in a real one.
    pub secret: &'a str,
    pub after: &'a str,
}

impl<'a> Excerpt<'a> {
    pub fn new(text: &'a str, credential: &CredentialMatch) -> Self {
        let after = &text[credential.range.end..];
        Self {
            before: tail(&text[..credential.range.start], CONTEXT_BYTES),
            token: &text[credential.range.clone()],
            secret: &text[credential.secret.clone()],
            after: &after[..after.floor_char_boundary(CONTEXT_BYTES)],
        }
    }

    pub fn line_before(&self) -> &'a str {
        self.before.rsplit('\n').next().unwrap_or_default()
    }

    pub fn line_after(&self) -> &'a str {
        self.after.lines().next().unwrap_or_default()
    }

    pub fn line_above(&self) -> &'a str {
        self.before.rsplit('\n').nth(1).unwrap_or_default()
    }

    pub fn line_below(&self) -> &'a str {
        self.after.lines().nth(1).unwrap_or_default()
    }

    /// Returns the URL or the connection string that holds the credential, without the credential.
    pub fn url(&self) -> String {
        const ENDS: [char; 4] = ['"', '\'', '`', '\n'];
        let before = self.before.rsplit(ENDS).next().unwrap_or_default();
        let before = before.rsplit("://").next().unwrap_or_default();
        let after = self.after.split(|c: char| c.is_whitespace() || ENDS.contains(&c)).next();
        [before, after.unwrap_or_default()].concat()
    }

    /// Returns the code that leads up to the credential, such as `var key = []byte(`. It is on the line above if the
    /// credential starts its own line.
    pub fn declaration(&self) -> &'a str {
        let starts_line = !self.line_before().contains(char::is_alphanumeric);
        let above = self.line_above().trim_end();
        let goes_on = above.ends_with(['=', ':', '(', '[', '|', '>', '-', '\\', '`', '"', '\''])
            || above.contains("<<");
        // A line that ends in a quote goes on only if it has just opened a string.
        let is_closed = above.ends_with(['"', '\'']) && above.matches(['"', '\'']).count().is_multiple_of(2);
        let line = if starts_line && goes_on && !is_closed { above } else { self.line_before() };
        tail(line, NAME_BYTES).rsplit([',', ';', '{']).next().unwrap_or_default()
    }

    /// Returns the part of the declaration that names this very value, and not a function or a URL that holds it.
    pub fn name(&self) -> &'a str {
        let declaration = self.declaration();
        if declaration.contains("://") { "" } else { declaration.rsplit('(').next().unwrap_or_default() }
    }

    /// Returns the comment at the end of the credential's line, and the line above if that is a comment.
    pub fn comments(&self) -> impl Iterator<Item = &'a str> {
        let (above, after) = (self.line_above().trim_start(), self.line_after());
        let is_comment = COMMENT_STARTS.iter().any(|start| above.starts_with(start));
        let trailing = [" //", " #", " /*"].into_iter().find_map(|start| after.split_once(start));
        is_comment.then_some(above).into_iter().chain(trailing.map(|(_, comment)| comment))
    }
}

fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
