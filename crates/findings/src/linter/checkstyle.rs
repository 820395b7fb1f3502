//! Reads Checkstyle's XML, which many other tools write too.
//!
//! It is read as a stream. A parser that builds a tree compares every pair of an element's attributes, and
//! calls itself for each level of nesting.

use std::borrow::Cow;
use std::collections::HashMap;

use quick_xml::errors::SyntaxError;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Error, Reader, XmlVersion};

use super::unread::quote;
use super::{LintDiagnostic, LinterReport, Unreadable, line_of};
use crate::Severity;

const OPENING: &str = "<checkstyle";

pub(super) fn read(text: &str) -> Result<LinterReport, Unreadable> {
    if !text.contains(OPENING)
        && let Some(first) = text.trim_start().lines().next()
    {
        let cause = format!("there is no `<checkstyle>` element: {}", quote(first));
        return Err(Unreadable { line: line_of(text, text.trim_start()), cause });
    }
    let mut report = LinterReport::default();
    let mut rest = text;
    // Tools print a banner before the document or a tally after it, and `xargs` makes them print several.
    while let Some(start) = rest.find(OPENING) {
        rest = &rest[start..];
        let mut reader = Reader::from_str(rest);
        let outcome = read_document(&mut reader, &mut report);
        rest = rest.get(reader.buffer_position() as usize..).unwrap_or_default();
        match outcome {
            Ok(()) => {}
            Err(Error::Syntax(_)) if rest.is_empty() => {
                return Err(Unreadable {
                    line: text.lines().count(),
                    cause: "the XML is cut short".to_owned(),
                });
            }
            Err(error) => return Err(Unreadable { line: line_of(text, rest), cause: error.to_string() }),
        }
    }
    Ok(report)
}

/// Reads up to the end of the root element.
fn read_document(reader: &mut Reader<&[u8]>, report: &mut LinterReport) -> Result<(), Error> {
    let (mut depth, mut file) = (0_usize, String::new());
    loop {
        let event = reader.read_event()?;
        match &event {
            Event::Start(tag) if tag.local_name().as_ref() == b"exception" => {
                let text = reader.read_text(tag.name())?.decode()?;
                let text = text.trim().trim_start_matches("<![CDATA[").trim_end_matches("]]>");
                let first_line = text.trim().lines().next().unwrap_or("it reports an exception");
                report.failure = Some(first_line.to_owned());
                continue;
            }
            Event::Start(tag) | Event::Empty(tag) => match tag.local_name().as_ref() {
                b"file" => file = attributes(tag)?.remove(&b"name"[..]).unwrap_or_default().into_owned(),
                b"error" => report.diagnostics.extend(diagnostic(&file, &attributes(tag)?)),
                b"exception" => report.failure = Some("it reports an exception".to_owned()),
                _ => {}
            },
            Event::Eof => return Err(SyntaxError::UnclosedTag.into()),
            _ => {}
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 {
            return Ok(());
        }
    }
}

fn attributes<'a>(tag: &'a BytesStart) -> Result<HashMap<&'a [u8], Cow<'a, str>>, Error> {
    let mut values = HashMap::new();
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute?;
        values.insert(attribute.key.0, attribute.normalized_value(XmlVersion::Implicit1_0)?);
    }
    Ok(values)
}

fn diagnostic(file: &str, attributes: &HashMap<&[u8], Cow<str>>) -> Option<LintDiagnostic> {
    let text = |name: &'static str| attributes.get(name.as_bytes()).map_or("", |value| &**value);
    let number = |name| text(name).trim().parse().unwrap_or(0);
    let severity = Severity::from_loose(text("severity")).unwrap_or(Severity::Warning);
    let start = (number("line"), number("column"));
    (text("severity") != "ignore")
        .then(|| LintDiagnostic::new(file, start, text("source"), severity, text("message")))
}
