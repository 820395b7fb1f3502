//! JavaScript snippets and Liquid templates, evaluated over lazily computed data and within limits.
//!
//! [`Evaluator`] does the work, [`Context`] says what the code can reach, and [`Data`] is what it reads.

mod context;
mod data;
mod error;
mod evaluator;
mod jinja;
mod js;
mod json_view;
mod limits;
mod liquid;
mod shell;
mod template_data;

pub use context::Context;
pub use data::{Data, Filter, Function, List, Object};
pub use error::{ExprError, ExprErrorKind, SourcePosition};
pub use evaluator::{Evaluated, Evaluator};
pub use jinja::check_jinja;
pub use js::run_worker;
pub use limits::ExprLimits;
pub use liquid::{check as check_liquid, has_liquid};

/// Decodes base64 as `atob` does, with or without padding and line breaks.
fn decode_base64(text: &str) -> Option<Vec<u8>> {
    use base64::Engine;
    let compact: String = text.split_ascii_whitespace().collect();
    base64::engine::general_purpose::STANDARD_NO_PAD.decode(compact.trim_end_matches('=')).ok()
}
