//! The reasons why `visor migrate` leaves an old spelling as it is.

/// Why an old spelling is not rewritten. Each message follows the words "… is left as it is: ".
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum KeepReason {
    #[error("`{0}` is set too; join the two by hand")]
    NewKeyIsSet(&'static str),
    #[error("it is written as an alias or with escapes; write `{0}` by hand")]
    NotLiteral(&'static str),
    #[error("the file would not load with it rewritten in this layout; change it by hand")]
    WouldNotLoad,
    #[error(
        "rewriting it would change the step `{0}`, through an alias or through a merge with another file"
    )]
    ChangesStep(String),
    #[error(
        "rewriting it would change the configuration, through an alias or through a merge with another file"
    )]
    ChangesSettings,

    // The remaining reasons apply only to `failure_conditions`.
    #[error("it holds an anchor or an alias, which other keys may rely on")]
    HasAnchor,
    #[error("it has no entry; delete it, unless it is there to clear inherited ones")]
    NoCondition,
    #[error("each of its entries is tested and reported on its own, and `fail_if` is one test")]
    SeveralConditions,
    #[error("`fail_if` has no place for `{key}`, which `{condition}` sets")]
    UnknownKey { condition: String, key: String },
    #[error("`{0}` is invalid; `visor validate` says how")]
    InvalidCondition(String),
    #[error("`{condition}` has the severity `{severity}`, and `fail_if` always fails the step")]
    LowSeverity { condition: String, severity: &'static str },
    #[error("`{0}` halts the run, which `fail_if` cannot do")]
    HaltsRun(String),
    #[error("the message of `{0}` is not one line, as that of `fail_if` is")]
    MultilineMessage(String),
    #[error("`{dependent}` runs although a failure condition of `{step}` holds, and `fail_if` could stop it")]
    StopsDependent { step: String, dependent: String },
    #[error("a top-level `fail_if` would not start the `on_fail` of `{0}`")]
    SkipsOnFail(String),
    #[error("a top-level `fail_if` would fail the run despite the `continue_on_failure` of `{0}`")]
    IgnoresContinue(String),
    #[error(
        "`{0}` would be tested by other conditions, since `fail_if` and `failure_conditions` each override only \
         their own kind, and one of them is also set in another place"
    )]
    ChangesConditions(String),
}
