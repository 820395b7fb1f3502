//! Renders Liquid templates as LiquidJS 10 does in its lenient mode.
//!
//! `compile` turns a template into a minijinja program. minijinja supplies the control flow, the values and a
//! limit on steps. The program calls into `run` wherever Liquid behaves differently from Jinja.

mod compile;
mod filters;
mod run;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod value;

pub(crate) use run::render;
pub(crate) use template::TemplateCache;
pub(crate) use text::{MarkedText, TextPiece};

use crate::error::Result;

/// What a template's output will be used as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OutputKind {
    Text,
    /// A shell script. The output records which parts the author wrote and which are interpolated values.
    Shell,
}

pub fn check(source: &str) -> Result<()> {
    compile::template(source).map(drop)
}

/// True if `text` has `{{` or `{%`. Any other text renders as itself.
pub fn has_liquid(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}
