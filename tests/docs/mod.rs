//! Checks that the README and the pages under `docs/` agree with the product.

mod examples;
mod keys;
mod links;
mod messages;

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    fn events(&self) -> impl Iterator<Item = Event<'_>> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    fn name(&self) -> String {
        self.path.strip_prefix(ROOT).unwrap().display().to_string()
    }
}

fn pages() -> Vec<Page> {
    let docs = files_below(&Path::new(ROOT).join("docs"), "md");
    [Path::new(ROOT).join("README.md")].into_iter().chain(docs).map(Page::read).collect()
}

fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files =
        entries.flat_map(|path| if path.is_dir() { files_below(&path, extension) } else { vec![path] });
    files.filter(|path| path.extension() == Some(extension.as_ref())).collect()
}
