//! How the output of a `command` step is read as a linter's report.

use schemars::JsonSchema;
use serde::Deserialize;
use visor_findings::linter::{LinterFilter, LinterFormat, LinterPattern};

use crate::ValueError;

/// The `findings` of a `command` step: a format's name, or a mapping.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenFindings")]
#[schemars(with = "WrittenFindings")]
pub struct LinterFindings {
    pub format: LinterFormat,
    pub filter: LinterFilter,
}

/// The `findings` of a `command` step: a format's name, or a mapping with `format` or `pattern`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct WrittenFindings {
    /// How the command prints its findings.
    #[serde(alias = "$text")]
    #[schemars(extend("aliases" = ["$text"]))]
    format: Option<LinterFormat>,
    /// In place of `format`, a regular expression for one finding. It needs the named groups `file` and
    /// `message`, and may have `line`, `column`, `end_line`, `end_column`, `severity`, `rule` and `suggestion`.
    #[schemars(with = "Option<String>")]
    pattern: Option<LinterPattern>,
    /// Which of the linter's findings to keep.
    filter: LinterFilter,
}

impl TryFrom<WrittenFindings> for LinterFindings {
    type Error = ValueError;

    fn try_from(WrittenFindings { format, pattern, filter }: WrittenFindings) -> Result<Self, ValueError> {
        match (format, pattern) {
            (Some(format), None) => Ok(Self { format, filter }),
            (None, Some(pattern)) => Ok(Self { format: LinterFormat::Pattern(pattern), filter }),
            (None, None) => Err(ValueError::new("it needs `format` or `pattern`")),
            (Some(_), Some(_)) => Err(ValueError::new("it has both `format` and `pattern`; remove one")),
        }
    }
}
