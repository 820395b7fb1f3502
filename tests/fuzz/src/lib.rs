//! Fuzz targets for our own parsers. Each checks properties that must hold for any input, and panics if not.
//!
//! `tests/fuzz/run TARGET` fuzzes one. `cargo test` only runs each on its seeds, and needs no fuzzer.

mod command;
mod diff;
mod linter;
mod liquid;
mod shell;
mod state;

/// Checks one input.
pub type Target = fn(&[u8]);

/// The targets. Each has a folder of the same name in `seeds`, and a file in `dictionaries`.
pub const TARGETS: [(&str, Target); 6] = [
    ("command", command::check),
    ("diff", diff::check),
    ("linter", linter::check),
    ("liquid", liquid::check),
    ("shell", shell::check),
    ("state", state::check),
];

/// Splits an input at lines of `====`. Parts that are missing are empty.
fn parts<const N: usize>(input: &[u8]) -> [String; N] {
    let text = String::from_utf8_lossy(input);
    let mut parts = text.splitn(N, "\n====\n");
    std::array::from_fn(|_| parts.next().unwrap_or_default().to_owned())
}

#[test]
fn every_target_accepts_its_seeds() {
    for (name, check) in TARGETS {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name);
        for seed in std::fs::read_dir(folder).unwrap() {
            check(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
