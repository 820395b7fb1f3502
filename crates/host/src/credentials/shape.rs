//! How the shape of a credential is written, and the search for all shapes at once.
//!
//! One regular expression for every kind would take longer to compile than most runs take to scan. So a single
//! pass looks for each kind's literal *markers*, and only the expressions of the kinds that it saw are compiled.

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};

use super::checksum::Checksum;

/// Every token has at least this many bytes after its prefix.
const SHORTEST_BODY: usize = 16;
/// What may stand between the name of a setting and its value.
const ASSIGNMENT: &str = r#"(?x:
    (?: [\x20\t"'`\\\[\]:=>,()|?&!.]*
        (?i: \r?\n[+\x20\t"]*value | value                        # A pair of a name and a value.
           | str | string | static | final | optional | secretstr  # A type.
           | default | or | unwrap_or )                            # A fallback.
    )*
    (?: [\x20\t"'`\\\[\]:=>,()|?!]+ | :- )
    (?: \r?\n[+\x20\t]*["'] )?
)"#;
/// What follows a vendor's name in the name of a setting, as in `VENDOR_API_KEY`.
const SETTING: &str = r"(?:[_.-]?(?:api|auth|access|app|application|bot))*[_.-]?(?:key|token|secret)";
/// What follows it in a call of the vendor's library, as in `vendor.Client(` and `Vendor(api_key`.
const CALL: &str = r"[\w.]*(?:client(?:v\d)?\(|\((?:[^()]*?[\s,{])??(?:api_?key|key|(?:api_?|auth_?)?token))";

#[derive(Debug, PartialEq, Eq)]
pub struct CredentialKind {
    /// The id of the rule that reports such a credential, such as `github-token`.
    pub id: &'static str,
    /// The name that messages use, such as `GitHub token`.
    pub name: &'static str,
    form: Form,
    /// Texts, separated by spaces, of which every match holds one.
    markers: &'static str,
    /// An ASCII regular expression, in which `\a` is a letter or a digit, `\h` a hexadecimal digit, `\m` one of the
    /// markers, `\=` an [`ASSIGNMENT`], and `\/` a slash that JSON may have escaped.
    pattern: &'static str,
    pub(super) checksum: Option<Checksum>,
}

#[derive(Debug, PartialEq, Eq)]
enum Form {
    Prefixed,
    Labelled,
    Marked,
}

/// A token that is one of `prefixes` and then `body`. If only a part of the body is random, a group captures it.
pub(super) const fn prefixed(
    id: &'static str,
    name: &'static str,
    prefixes: &'static str,
    body: &'static str,
) -> CredentialKind {
    CredentialKind { id, name, form: Form::Prefixed, markers: prefixes, pattern: body, checksum: None }
}

/// A `value` that looks like any hash, and so counts only in a setting that is named after one of `vendors`, such
/// as `VENDOR_API_KEY`, or as the key that is passed to a vendor's client.
pub(super) const fn labelled(
    id: &'static str,
    name: &'static str,
    vendors: &'static str,
    value: &'static str,
) -> CredentialKind {
    CredentialKind { id, name, form: Form::Labelled, markers: vendors, pattern: value, checksum: None }
}

/// Any other shape. The one group of `pattern` captures the credential.
pub(super) const fn marked(
    id: &'static str,
    name: &'static str,
    markers: &'static str,
    pattern: &'static str,
) -> CredentialKind {
    CredentialKind { id, name, form: Form::Marked, markers, pattern, checksum: None }
}

impl CredentialKind {
    pub(super) const fn with(self, checksum: Checksum) -> Self {
        Self { checksum: Some(checksum), ..self }
    }

    pub(super) fn compile(&self) -> Regex {
        let markers = self.markers.split(' ').map(regex::escape).collect::<Vec<_>>().join("|");
        let pattern = match self.form {
            Form::Prefixed => format!(r"\m({})", self.pattern),
            Form::Labelled => format!(r"(?i:\m(?:{SETTING}|{CALL}))\=({})(?:[^\w/+-]|$)", self.pattern),
            Form::Marked => self.pattern.to_owned(),
        };
        let pattern = pattern
            .replace(r"\a", "[[:alnum:]]")
            .replace(r"\h", "[[:xdigit:]]")
            .replace(r"\/", r"\\*/")
            .replace(r"\=", ASSIGNMENT)
            .replace(r"\m", &format!("(?:{markers})"));
        RegexBuilder::new(&pattern).unicode(false).build().expect("the pattern is a constant")
    }

    /// Returns the markers. A name of a setting is also given in capitals, and with a capital first letter.
    fn spellings(&self) -> Vec<String> {
        let spell = |marker: &str| {
            let is_name = self.form != Form::Prefixed && marker.starts_with(char::is_lowercase);
            let others = [marker.to_uppercase(), marker[..1].to_uppercase() + &marker[1..]];
            others.into_iter().filter(move |_| is_name).chain([marker.to_owned()])
        };
        self.markers.split(' ').flat_map(spell).collect()
    }
}

/// A text that has the shape of a credential.
pub(super) struct ShapeMatch {
    pub kind: &'static CredentialKind,
    pub range: Range<usize>,
    /// The part that is random in a real credential.
    pub secret: Range<usize>,
}

pub(super) struct ShapeSearch {
    kinds: Vec<(&'static CredentialKind, OnceLock<Regex>)>,
    markers: AhoCorasick,
    /// For each marker, the index of its kind.
    owners: Vec<usize>,
}

impl ShapeSearch {
    pub fn new(kinds: &'static [CredentialKind]) -> Self {
        let numbered = kinds.iter().enumerate();
        let (owners, markers): (Vec<_>, Vec<_>) = numbered
            .flat_map(|(index, kind)| kind.spellings().into_iter().map(move |it| (index, it)))
            .unzip();
        let markers = AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(markers);
        Self {
            kinds: kinds.iter().map(|kind| (kind, OnceLock::new())).collect(),
            markers: markers.expect("the markers are constants"),
            owners,
        }
    }

    /// Returns the matches that start a word, kind by kind. Those of different kinds may overlap.
    pub fn find(&self, text: &str) -> Vec<ShapeMatch> {
        let mut is_candidate = vec![false; self.kinds.len()];
        for marker in self.markers.find_overlapping_iter(text) {
            let index = self.owners[marker.pattern()];
            is_candidate[index] = is_candidate[index]
                || self.kinds[index].0.form != Form::Prefixed
                || (starts_word(text, marker.start()) && may_be_body(&text.as_bytes()[marker.end()..]));
        }
        let mut found = Vec::new();
        for ((kind, regex), _) in
            self.kinds.iter().zip(is_candidate).filter(|(_, is_candidate)| *is_candidate)
        {
            for groups in regex.get_or_init(|| kind.compile()).captures_iter(text.as_bytes()) {
                let Some(secret) = groups.iter().flatten().last().map(|group| group.range()) else {
                    continue;
                };
                let start =
                    if kind.form == Form::Prefixed { groups.get_match().start() } else { secret.start };
                if starts_word(text, start) {
                    found.push(ShapeMatch { kind, range: start..secret.end, secret });
                }
            }
        }
        found
    }
}

/// False for most of what follows a prefix such as `pat` or `re_` in ordinary code.
fn may_be_body(rest: &[u8]) -> bool {
    let is_in_token = |byte: &u8| byte.is_ascii_alphanumeric() || br"_-./\+=%".contains(byte);
    rest.get(..SHORTEST_BODY).is_some_and(|body| body.iter().all(is_in_token))
}

/// True if the token at `start` begins a word. A token's prefix inside a word is a coincidence, but one that
/// follows `\n`, `%3D` or a colour code is real.
fn starts_word(text: &str, start: usize) -> bool {
    match &text.as_bytes()[..start] {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [.., 0x1b, b'(', b'B'] => true,
        // This matches a colour code however its escape character is written, as in `\033[1;32m`.
        [before @ .., b'm' | b'K'] => {
            before.iter().rfind(|byte| !matches!(byte, b'0'..=b'9' | b';')) == Some(&b'[')
        }
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}
