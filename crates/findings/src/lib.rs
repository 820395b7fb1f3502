//! What steps find in code: the one [`Finding`], how it is read, known again and fixed, and the output formats.

mod coverage;
pub mod credentials;
mod extract;
mod finding;
mod fix;
mod format;
mod identity;
pub mod linter;
pub mod markdown;
mod merge;
mod prior;
mod report;
mod source;
mod suppress;
mod usage;
mod visible;
mod wording;

pub use coverage::{Coverage, Covered, FileCoverage, SkippedFor};
pub use extract::{Extracted, extract, extract_with_rule};
pub use finding::{Dropped, Finding, Secret, Severity, bullet_list, tally};
pub use fix::{NotFixed, apply_fixes, digest_of_lines, overwrite};
pub use format::{Format, RenderOptions, UnknownFormat};
pub use identity::{Origin, identify};
pub use merge::{Merged, merge};
pub use prior::{Dismissal, PriorReview, PriorStep};
pub use report::{ChangeSummary, Report, Status, StepReport, count};
pub use suppress::suppress;
pub use usage::UsageTotal;
pub use visible::{is_bidi_control, visible};
