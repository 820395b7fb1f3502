//! Text files are scanned even if git treats them as binary.

use serde_json::json;
use visor_testkit::FakeModel;

use super::{SCAN, findings};
use crate::support::{Project, fake_token};

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn no_attribute_or_encoding_hides_a_token() {
    for (attribute, is_sparse) in [("-diff", false), ("binary", true), ("diff", false), ("diff", true)] {
        let project = Project::with_config(SCAN);
        let repo = &project.repo;
        repo.write("edited", format!("{}\n", fake_token(0)))
            .write("wide", utf16("\u{feff}one\r\n"))
            .commit("Old");
        if is_sparse {
            repo.git(&["sparse-checkout", "set", "src"]);
        }
        repo.write(".gitattributes", format!("* {attribute}\n"))
            .write("edited", format!("{}\n{}\n", fake_token(0), fake_token(1)))
            .write("latin1", [b"\xe9\xe8\xe0\xe9\xe8\xe0 ", fake_token(2).as_bytes()].concat())
            .write("logo.png", b"\x89PNG\0\x01")
            .write("padded", format!("{}{}\0", "\0".repeat(500), fake_token(3)))
            .write("stray", format!("\0\n{}\n", fake_token(4)))
            .write("unmarked", utf16(&fake_token(5)))
            .write("wide", utf16(&format!("\u{feff}one\r\n{}\r\n", fake_token(6))));
        let ran = project.run(&[]).exits(1);
        let places = ["edited:2", "latin1:1", "padded:0", "stray:2", "unmarked:0", "wide:2"];
        assert_eq!(findings(&ran), places.map(|place| format!("scan/github-token {place}")), "{attribute}");
    }
}

#[test]
fn a_reviewer_is_shown_the_text_that_the_change_calls_binary_and_not_what_a_link_leads_to() {
    let project =
        Project::with_config("steps: {ask: {type: ai, schema: code-review, prompt: Find defects.}}");
    project.repo.write(".gitattributes", "* binary\n").write("nginx.conf", "autoindex on;\n");
    std::fs::write(project.scratch("diary"), "dear diary\n").unwrap();
    visor_host::link(&project.scratch("diary"), &project.repo.path().join("link")).unwrap();
    let model = FakeModel::start();
    model.always(json!({"issues": []}));
    model.env().iter().fold(project.visor(&[]), |visor, (name, value)| visor.env(name, value)).run().exits(0);
    assert!(model.was_shown("1 +autoindex on;") && !model.was_shown("dear diary"));
}
