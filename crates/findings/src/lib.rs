//! The [`Finding`] type, and everything about findings that does not depend on who found them: reading
//! linters' reports, ids, suppression, fixes and the output formats.

mod completeness;
mod coverage;
mod extract;
mod finding;
mod fix;
mod format;
mod identity;
pub mod linter;
pub mod markdown;
mod merge;
mod prior;
mod rank;
mod report;
mod source;
mod suppress;
mod usage;
mod verdict;
mod visible;
mod wording;

pub use completeness::{Completeness, Shortfall};
pub use coverage::{Coverage, Covered, FileCoverage, SkippedFor};
pub use extract::{Extracted, extract_with_rule};
pub use finding::{Dropped, Finding, LeakedSecret, Severity, bullet_list, tally};
pub use fix::indentation::mixing as mixing_indentation;
pub use fix::{NotFixed, apply_fixes, digest_of_lines, overwrite};
pub use format::{Format, RenderOptions, UnknownFormat};
pub use identity::{Dismissals, FindingOrigin, SourceAtCommit, identify};
pub use merge::{Merged, likeness, merge};
pub use prior::{Dismissal, FindingReply, OpenFinding, PriorReview, PriorStep, Resolution};
pub use rank::{shown_in_full, usefulness};
pub use report::{ChangeSummary, Report, Status, StepReport, capitalise, count};
pub use suppress::{Suppressor, adds_marker, suppression_note};
pub use usage::{UsageTotal, grouped};
pub use verdict::{FailLevel, Verdict};
pub use visible::{is_bidi_control, visible};
