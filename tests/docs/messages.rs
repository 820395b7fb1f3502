//! The troubleshooting page quotes only messages that Visor really has.

#[allow(dead_code, reason = "the architecture test uses the rest")]
#[path = "../architecture/source.rs"]
mod source;

use std::fs;
use std::path::Path;

use super::ROOT;

/// Only strings in the product's code count. A message that survives in a test or a comment is stale.
#[test]
fn every_quoted_message_is_in_the_source() {
    let tokens = source::product_sources().into_iter().flat_map(|file| file.tokens);
    let strings: Vec<_> = tokens.map(|token| token.text).filter(|text| text.starts_with('"')).collect();
    let is_in_source =
        |message: &&str| strings.iter().any(|string| message.split('…').all(|part| string.contains(part)));

    let page = fs::read_to_string(Path::new(ROOT).join("docs/troubleshooting.md")).unwrap();
    let quoted = page.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    let (found, missing): (Vec<_>, Vec<_>) = quoted.partition(is_in_source);
    assert!(missing.is_empty() && found.len() > 20, "{missing:#?}");
}
