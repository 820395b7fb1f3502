//! Writes a report to standard output or to a file.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use terminal_size::{Width, terminal_size_of};
use visor::{FileSource, Format, RenderOptions, Report, Runtime, Value};

use crate::args::OutputFlags;

const WIDTH_WITHOUT_TERMINAL: usize = 100;

/// Checks that `path` can be written and creates its folders, so that a bad path fails before the run.
pub fn prepare(path: &Path) -> anyhow::Result<()> {
    let open = || {
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        let existed = path.exists();
        fs::File::options().append(true).create(true).open(path)?;
        // A file that this check created is removed, or it would count as part of the change under review.
        if existed { Ok(()) } else { fs::remove_file(path) }
    };
    open().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write(
    report: &Report,
    flags: &OutputFlags,
    code: &dyn FileSource,
    runtime: &Runtime,
) -> anyhow::Result<()> {
    let format = flags.format.unwrap_or_default();
    if let Some(path) = &flags.file {
        return save(path, &as_text(report, format, code, runtime));
    }
    let width = terminal_size_of(io::stdout()).map_or(WIDTH_WITHOUT_TERMINAL, |(Width(it), _)| it.into());
    let document = render(report, format, code, width, runtime);
    if format == Format::Table {
        return print_to(anstream::stdout(), &document);
    }
    print(&document)
}

/// Renders the report without terminal colours, as it is written to a file.
pub fn as_text(report: &Report, format: Format, code: &dyn FileSource, runtime: &Runtime) -> String {
    let document = render(report, format, code, WIDTH_WITHOUT_TERMINAL, runtime);
    if format == Format::Table { anstream::adapter::strip_str(&document).to_string() } else { document }
}

fn render(report: &Report, format: Format, code: &dyn FileSource, width: usize, runtime: &Runtime) -> String {
    let number = |name| runtime.env.non_empty(name).and_then(|value| value.parse::<usize>().ok());
    let max_cell = number("VISOR_MAX_TABLE_CELL").unwrap_or(4000);
    let max_code_lines = number("VISOR_MAX_TABLE_CODE_LINES").unwrap_or(120);
    let options = RenderOptions { code, redactor: &runtime.redactor, width, max_cell, max_code_lines };
    report.render(format, &options)
}

pub fn save(path: &Path, text: &str) -> anyhow::Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

pub fn print(text: &str) -> anyhow::Result<()> {
    print_to(io::stdout(), text)
}

pub fn print_json(document: &Value) -> anyhow::Result<()> {
    print(&format!("{document:#}\n"))
}

/// Writes `text` to `stream`. It is no error if the reader closes the pipe early, as `head` does.
pub fn print_to(mut stream: impl Write, text: &str) -> anyhow::Result<()> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the output")
        }
        _ => Ok(()),
    }
}
