//! Text files that git takes for binary: for their attributes, for being UTF-16, or for one stray NUL,
//! which most interpreters accept.

use std::path::Path;

const EXTENSIONS: &str = "bash bat c cc cjs clj cmake cmd cpp cs css cts cxx dart erl ex exs go gradle groovy \
    h hpp hs htm html java js json jsx kt kts lua m mjs mm mts php pl pm ps1 py r rb rs scala sh sql svelte \
    swift tf toml ts tsx vue xml yaml yml zig zsh";
const NAMES: [&str; 5] = ["Dockerfile", "Gemfile", "Jenkinsfile", "Makefile", "Rakefile"];

/// Whether the name is that of a program's source or settings.
pub fn is_source_name(path: &str) -> bool {
    let path = Path::new(path);
    let has_extension = |known| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(known));
    EXTENSIONS.split(' ').any(has_extension) || NAMES.iter().any(|name| path.ends_with(name))
}

/// How much of a file git looks at to tell whether it is binary.
pub(crate) const SNIFFED_BYTES: usize = 8000;

/// Whether the start of `content` is no text, in UTF-8 or in the encoding that it names.
pub(crate) fn starts_as_binary(content: &[u8]) -> bool {
    text("", &content[..content.len().min(SNIFFED_BYTES)]).is_none()
}

/// The text of a file, with each NUL made visible. `None` if it has NULs and is more than a little data.
pub(crate) fn text(path: &str, content: &[u8]) -> Option<String> {
    let is_source = is_source_name(path) || content.starts_with(b"#!");
    // Decoding a video or an archive takes far longer than reading it.
    if !is_source && visor_host::is_binary(content) {
        return None;
    }
    let text = visor_host::text(content);
    if !text.contains('\0') {
        return Some(text);
    }
    let is_unreadable = |c: char| c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace());
    let allowed = if is_source { 8 } else { 0 } + text.len() / 20;
    (text.matches(is_unreadable).count() <= allowed).then(|| text.replace('\0', "␀"))
}
