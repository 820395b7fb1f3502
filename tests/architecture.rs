//! Holds the crates to the rows of `docs/architecture.md`.

use std::fs;
use std::path::Path;

/// Lowest first. A crate may use only crates in the rows before its own.
const ROWS: [&[&str]; 11] = [
    &["host"],
    &["expr", "change"],
    &["findings"],
    &["config"],
    &["engine"],
    &["ai", "github"],
    &["review", "tools"],
    &["steps"],
    &["sdk", "github-reporter"],
    &["action", "repair", "server", "test-runner"],
    &["cli"],
];
/// Pairs that the rows would allow, but that must not know each other.
const STRANGERS: [(&str, &str); 3] = [("github-reporter", "steps"), ("action", "steps"), ("repair", "steps")];

fn row_of(name: &str) -> usize {
    ROWS.iter().position(|row| row.contains(&name)).unwrap_or_else(|| panic!("`{name}` has no row"))
}

/// The folders of the workspace's crates that `manifest` depends on outside of tests.
fn own_dependencies(manifest: &str) -> impl Iterator<Item = &str> {
    let section = manifest.split("\n[").find(|section| section.starts_with("dependencies]")).unwrap();
    let names = section.lines().filter_map(|line| line.split(['.', ' ']).next());
    names.filter_map(|name| if name == "visor" { Some("sdk") } else { name.strip_prefix("visor-") })
}

#[test]
fn a_crate_uses_only_crates_below_it() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut edges = 0;
    for entry in
        fs::read_dir(crates).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != "testkit")
    {
        let name = entry.file_name().into_string().unwrap();
        for used in own_dependencies(&fs::read_to_string(entry.path().join("Cargo.toml")).unwrap()) {
            assert!(
                row_of(used) < row_of(&name) && !STRANGERS.contains(&(&name, used)),
                "`{name}` uses `{used}`"
            );
            edges += 1;
        }
    }
    assert!(edges > 20, "the manifests were not understood");
}
