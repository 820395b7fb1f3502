//! Recognises text files that git takes for binary: because of their attributes, because they are UTF-16, or
//! because of a stray NUL, which most interpreters accept.

use std::path::Path;

const EXTENSIONS: &str = "bash bat c cc cjs clj cmake cmd cpp cs css cts cxx dart erl ex exs go gradle groovy \
    h hpp hs htm html java js json jsx kt kts lua m mjs mm mts php pl pm ps1 py r rb rs scala sh sql svelte \
    swift tf toml ts tsx vue xml yaml yml zig zsh";
const NAMES: [&str; 5] = ["Dockerfile", "Gemfile", "Jenkinsfile", "Makefile", "Rakefile"];

/// True if `path` is named like source code or a configuration file.
pub fn is_source_name(path: &str) -> bool {
    let path = Path::new(path);
    let has_extension = |known| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(known));
    EXTENSIONS.split(' ').any(has_extension) || NAMES.iter().any(|name| path.ends_with(name))
}

/// How much of a file git looks at to tell whether it is binary.
pub(crate) const SNIFFED_BYTES: usize = 8000;

/// True if the start of `content` is not text, either in UTF-8 or in the encoding of its byte-order mark.
pub(crate) fn starts_as_binary(content: &[u8]) -> bool {
    text("", &content[..content.len().min(SNIFFED_BYTES)]).is_none()
}

/// Returns a file's text with each NUL shown as `␀`, or `None` if the file is binary. A file with NULs counts
/// as binary if more than about a twentieth of it is unreadable.
pub(crate) fn text(path: &str, content: &[u8]) -> Option<String> {
    let is_source = is_source_name(path) || content.starts_with(b"#!");
    // This cheap test comes first, since decoding a video or an archive takes far longer than reading it.
    if !is_source && visor_host::is_binary(content) {
        return None;
    }
    let text = visor_host::text(content);
    if !text.contains('\0') {
        return Some(text);
    }
    let is_unreadable = |c: char| c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace());
    let allowed = if is_source { 8 } else { 0 } + text.len() / 20;
    if text.matches(is_unreadable).count() > allowed { None } else { Some(text.replace('\0', "␀")) }
}
