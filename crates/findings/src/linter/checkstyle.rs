//! Reads Checkstyle's XML, which many other tools write too.

use roxmltree::{Document, Node};

use super::{LintDiagnostic, LinterReport, Unreadable, line_of};
use crate::Severity;

const OPENING: &str = "<checkstyle";
const CLOSING: &str = "</checkstyle>";

pub(super) fn read(text: &str) -> Result<LinterReport, Unreadable> {
    if !text.contains(OPENING) && !text.trim().is_empty() {
        let cause = "there is no `<checkstyle>` element".to_owned();
        return Err(Unreadable { line: line_of(text, text.trim_start()), cause });
    }
    let (mut diagnostics, mut failure) = (Vec::new(), None);
    let mut rest = text;
    // Tools print a banner before the document or a tally after it, and `xargs` makes them print several.
    while let Some(start) = rest.find(OPENING) {
        rest = &rest[start..];
        let end = match rest.find('>') {
            Some(end) if rest[..end].ends_with('/') => end + 1,
            _ => rest.find(CLOSING).map_or(rest.len(), |end| end + CLOSING.len()),
        };
        let document = Document::parse(&rest[..end]).map_err(|error| unreadable(&error, text, rest))?;
        for file in document.descendants().filter(|node| node.has_tag_name("file")) {
            let errors = file.children().filter(|node| node.has_tag_name("error"));
            diagnostics.extend(errors.filter_map(|error| diagnostic(file, error)));
        }
        if let Some(exception) = document.descendants().find(|node| node.has_tag_name("exception")) {
            let first_line = exception.text().unwrap_or_default().trim().lines().next();
            failure = Some(first_line.unwrap_or("it reports an exception").to_owned());
        }
        rest = &rest[end..];
    }
    Ok(LinterReport { diagnostics, failure })
}

fn unreadable(error: &roxmltree::Error, text: &str, document: &str) -> Unreadable {
    if matches!(error, roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode) {
        return Unreadable { line: text.lines().count(), cause: "the XML is cut short".to_owned() };
    }
    let cause = error.to_string().replace(&format!(" at {}", error.pos()), "");
    Unreadable { line: line_of(text, document) + error.pos().row as usize - 1, cause }
}

fn diagnostic(file: Node, error: Node) -> Option<LintDiagnostic> {
    let text = |name| error.attribute(name).unwrap_or_default();
    let number = |name| text(name).trim().parse().unwrap_or(0);
    (text("severity") != "ignore").then(|| {
        LintDiagnostic::new(
            file.attribute("name").unwrap_or_default(),
            (number("line"), number("column")),
            text("source"),
            Severity::from_loose(text("severity")).unwrap_or(Severity::Warning),
            text("message"),
        )
    })
}
