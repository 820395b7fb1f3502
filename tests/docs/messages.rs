//! The troubleshooting page quotes messages that Visor really has.

use std::fs;
use std::path::Path;

use super::{ROOT, files_below};

#[test]
fn every_quoted_message_is_in_the_source() {
    let files = files_below(&Path::new(ROOT).join("crates"), "rs");
    let source: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let page = fs::read_to_string(Path::new(ROOT).join("docs/troubleshooting.md")).unwrap();
    let quoted = page.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    let (found, missing): (Vec<_>, Vec<_>) =
        quoted.partition(|message| message.split('…').all(|part| source.contains(part)));
    assert!(missing.is_empty() && found.len() > 20, "{missing:#?}");
}
