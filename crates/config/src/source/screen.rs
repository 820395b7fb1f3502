//! Scans YAML with a streaming parser, to refuse input that the main parser would handle badly.
//!
//! That parser holds a whole document in memory before any limit applies, and takes quadratic time over
//! nested brackets. It also drops a `!!tag` that it does not know, which would leave `if: !!value` empty.

use saphyr_parser::{Event, Marker, Parser};

use super::YamlError;
use crate::limits;

/// Text shorter than this cannot be slow to parse, so it is not scanned for size and depth.
const HARMLESS_BYTES: usize = 32 * 1024;

const SCALAR_TAGS: [&str; 7] = ["str", "int", "float", "bool", "null", "binary", "timestamp"];

pub(super) const LEADING_TAG: &str = "YAML reads a leading `!` as a tag; put quotes around the value";

pub(super) fn too_many_nodes() -> String {
    format!("past the limit of {} YAML nodes after aliases", limits::YAML_NODES)
}

pub(super) fn too_deep() -> String {
    format!("nested past the limit of {} levels", limits::YAML_DEPTH)
}

/// Refuses text that is too large or deep, or has an unknown tag. Syntax errors are left to the parser.
pub(super) fn screen(text: &str) -> Result<(), YamlError> {
    if text.len() < HARMLESS_BYTES && !text.contains("!!") {
        return Ok(());
    }
    let refuse = |message, at: &Marker| Err(YamlError { message, position: Some((at.line(), at.col() + 1)) });
    let (mut nodes, mut depth) = (0, 0);
    let mut previous = Marker::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = match event {
            Ok(event) => event,
            Err(error) if error.info().contains("recursion limit") => {
                return refuse(too_deep(), error.marker());
            }
            Err(_) => break,
        };
        match event {
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                nodes += 1;
                depth += 1;
            }
            // A tag with no value after it has no position of its own, so the error points at its key.
            Event::Scalar(.., Some(tag)) if !SCALAR_TAGS.contains(&&*tag.suffix) => {
                return refuse(LEADING_TAG.into(), &previous);
            }
            Event::Scalar(..) | Event::Alias(_) => nodes += 1,
            _ => {}
        }
        if nodes > limits::YAML_NODES {
            return refuse(too_many_nodes(), &span.start);
        }
        if depth > limits::YAML_DEPTH {
            return refuse(too_deep(), &span.start);
        }
        previous = span.start;
    }
    Ok(())
}
