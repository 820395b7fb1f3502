//! Tells a linter that broke down from one that found something. Both exit non-zero, and both print errors.

use std::sync::LazyLock;

use regex::Regex;
use visor_config::LinterFormat;
use visor_findings::Severity;
use visor_findings::linter::{Selection, without_escapes};
use visor_tools::shell::{Exit, tail};

use super::regex;

/// A shell reports a signal as this plus its number.
const KILLED: i32 = 128;
/// From here on, codes are those of `timeout`, `docker run` and the shell for a program that did not run or end.
const NOT_RUN: i32 = 124;
/// What `xargs` exits with if a program exited with 1.
const XARGS: i32 = 123;
/// The linters whose code for mere warnings is not 1.
const OTHER_CODES: [(&str, i32); 8] = [
    ("ansible-lint", 2),
    ("detekt", 2),
    ("phpcs", 2),
    ("phpmd", 2),
    ("pmd", 4),
    ("stylelint", 2),
    ("swiftlint", 2),
    ("tflint", 2),
];

/// How shells, wrappers and runtimes say that a program did not start, or crashed.
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?x)
          ^\S+:\x20(?:(?:line\x20)?[0-9]+:\x20)?(?:exec:\x20)?\S+:\x20(?:command\x20)?not\x20found$
        | ^\S*(?:sh|env|xargs|find|make(?:\[[0-9]+\])?):\x20.*:\x20(?:No\x20such\x20file\x20or\x20directory|Permission\x20denied)$
        | ^\S*sh:\x20.*\bcd:\x20can't\x20cd\x20 | ^ruff\x20failed$ | :\x20openBinaryFile:\x20
        | \*\*\*\x20.*\x20\x20Stop\.$
        | ^npm\x20(?:error|ERR!)\x20(?i:missing\x20script|could\x20not\x20determine\x20executable|code\x20E(?:NOENT|404))
        | ^\S+:\x20No\x20module\x20named\x20\S+$
        | ^(?:Traceback\x20\(most\x20recent\x20call\x20last\):|Exception\x20in\x20thread\x20"|panic:\x20|Oops!\x20Something\x20went\x20wrong)
        | ^thread\x20'.*\x20panicked\x20at\x20 | ^Error:\x20Cannot\x20find\x20module\x20 | ^Node\.js\x20v[0-9.]+$
        | ^(?:Segmentation\x20fault|Aborted|Killed)(?:\x20\(core\x20dumped\))?$
        | \(errors\x20prevented\x20further\x20checking\)$ | :\x20(?:INTERNAL\x20ERROR|internal\x20compiler\x20error)
        "#,
    )
});
/// An error that names no line of code, as in `cc1: fatal error: …` and `usage: …`.
static OWN_ERROR: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)^(?:[^\s:]+: )?(?:fatal error|fatal|error|usage): "));
/// How programs say, without the word `error`, that they refuse their options or cannot do their work.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?xi) ^(?:[^\s:]+:\x20)?(?:failed\x20to|unable\x20to|cannot|can't|could\x20not|couldn't)\x20
        | ^(?:[^\s:]+:\x20)?(?:unknown|invalid|unrecogni[sz]ed|illegal)\x20(?:option|flag|argument|value|command|format|config)
        | ^\S+\x20failed[.:!]?$ | :\x20No\x20such\x20file\x20or\x20directory$",
    )
});
/// A complaint that does not keep a linter from its work: a warning, or one from a program that tidies up.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^\W*(?:warn|note|info|hint|debug)|^(?:rm|rmdir|mkdir|ls|grep|tput|stty|chmod|tee):|cache|update|locale",
    )
});
/// An error that is a finding after all, sums up the findings, or passes on the linter's exit code.
static ABOUT_FINDINGS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^\w+: [^:]+:[0-9]+:|\bexit|\bcommand failed|could not compile|too many warnings|[0-9] (?:\w+ )?(?:error|warning|issue|problem|violation)",
    )
});
static CODE_IN_MAKE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\S*make(?:\[[0-9]+\])?: (?:\*\*\* )?\[.*\] Error ([0-9]+)"));
/// A diagnostic in a format other than `gcc`.
static OTHER_FORMAT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?xi) ^(?:\{|\[\s*\{|<[?a-z]|@@\x20-|::(?:error|warning)) | ^\s*-->\x20\S+:[0-9] | ^\s+[0-9]+:[0-9]+\s
        | ^\s*(?:[^\s>$+]\S*\s+)?\S*\.[a-z]\w*(?:\([0-9]+(?:,[0-9]+)?\)\s?:|:[0-9]+(?:[:\s]|$)|"?[:,]?\x20line\x20[0-9])"#,
    )
});
static PYLINT: LazyLock<Regex> = LazyLock::new(|| regex(r": [CRWE][0-9]{4}: |\*{13} Module "));

/// A linter's command that has ended.
pub(super) struct Ended<'a> {
    pub(super) command: &'a str,
    pub(super) format: LinterFormat,
    pub(super) exit: &'a Exit,
}

impl Ended<'_> {
    /// Why `selection` cannot be taken for the linter's judgement of the change.
    pub(super) fn breakdown(&self, selection: &Selection) -> Option<String> {
        let (stdout, stderr) = (without_escapes(&self.exit.stdout), without_escapes(&self.exit.stderr));
        // In other formats, standard output is the report and may quote any text.
        let printed = if self.format == LinterFormat::Gcc { &*stdout } else { "" };
        let said: Vec<_> = printed.lines().chain(stderr.lines()).map(str::trim_end).collect();
        let code = self.linters_code(&said);

        let with_exit = |cause: &str| Some(format!("{cause}; it {}", self.exit.failure_text()));
        if !(0..KILLED).contains(&code) {
            return with_exit("the linter was killed, so its report may be incomplete");
        }
        if code >= NOT_RUN {
            return with_exit("the command did not run to its end");
        }
        if let Some(reason) = &selection.failure {
            return Some(format!("the linter did not check the change: {reason}"));
        }
        let may_have_failed = code != 0 || self.may_hide_status();
        if !may_have_failed && self.writes_document() && !stdout.trim().is_empty() {
            return None;
        }
        if let Some(line) = said.iter().find(|line| CRASH.is_match(line)) {
            return Some(format!("the linter did not start, or crashed: {}", tail(line)));
        }
        let is_empty = selection.findings.is_empty() && selection.filtered == 0;
        let own_error = said.iter().find(|line| OWN_ERROR.is_match(line) && !ABOUT_FINDINGS.is_match(line));
        let is_refusal = |line: &&str| REFUSAL.is_match(line) && !HARMLESS.is_match(line);
        let refusal =
            stderr.lines().map(str::trim_end).find(is_refusal).filter(|_| is_empty && self.may_hide_status());
        if let Some(line) = own_error.copied().filter(|_| may_have_failed || is_empty).or(refusal) {
            return Some(format!("the linter gave an error of its own: {}", tail(line)));
        }
        match code {
            0 if is_empty => self.doubt(stdout.trim(), &said),
            0 => None,
            _ => with_exit(&self.unexplained(code, selection)?),
        }
    }

    /// The exit code of the linter itself, which `make` prints before it exits with 2.
    fn linters_code(&self, said: &[&str]) -> i32 {
        let printed = || said.iter().filter_map(|line| CODE_IN_MAKE.captures(line)?[1].parse::<i32>().ok());
        // The innermost `make` reports first.
        let innermost = printed().next().filter(|_| self.exit.code == 2);
        printed().find(|code| *code >= NOT_RUN).or(innermost).unwrap_or(self.exit.code)
    }

    /// Whether the shell's exit code may be that of another program than the linter, as in `lint | tee log`.
    fn may_hide_status(&self) -> bool {
        self.command.trim().contains(['|', ';', '\n'])
    }

    /// Whether the format has a document even when nothing was found.
    fn writes_document(&self) -> bool {
        !matches!(self.format, LinterFormat::Gcc | LinterFormat::Diff | LinterFormat::Rdjsonl)
    }

    /// Why findings that all lie outside the change are not what the non-zero `code` is about.
    fn unexplained(&self, code: i32, selection: &Selection) -> Option<String> {
        if !selection.findings.is_empty() {
            return None;
        }
        let gravest = selection.gravest_filtered;
        if let Some(path) = selection.unknown_paths.first().filter(|_| selection.gravest_unknown > gravest) {
            return Some(format!(
                "the linter's errors are in files that the repository does not have, such as {path}; \
                 if it runs in another directory, set `working_directory`"
            ));
        }
        let has_own_code = OTHER_CODES.iter().any(|(name, own)| code == *own && self.command.contains(name));
        // Pylint sets a bit for each kind of message. The lowest is for a fatal one, and 32 for a usage error.
        let is_pylint = code % 2 == 0 && code < 32 && PYLINT.is_match(&self.exit.stdout);
        let means_findings = matches!(code, 1 | XARGS) || has_own_code || is_pylint;
        (!means_findings && gravest < Some(Severity::Error)).then(|| {
            format!(
                "the command failed, and reports only warnings outside the change; if your linter exits with \
                 {code} for those, end the command with `|| [ $? = {code} ]`"
            )
        })
    }

    /// Why output without findings, from a command that exited with 0, does not mean that the code is clean.
    fn doubt(&self, stdout: &str, said: &[&str]) -> Option<String> {
        if self.writes_document() {
            // With no file to check, these do not start the linter.
            let may_skip = ["xargs", "-exec "].iter().any(|word| self.command.contains(word));
            return (stdout.is_empty() && !may_skip)
                .then(|| "the command printed no report; if it writes a file, add `; cat FILE`".to_owned());
        }
        let output: Vec<_> = if stdout.is_empty() { said.to_vec() } else { stdout.lines().collect() };
        let line = output.iter().find(|line| OTHER_FORMAT.is_match(line) && !line.contains("://"))?;
        (self.format == LinterFormat::Gcc).then(|| {
            format!(
                "no line of the command's output fits `findings.format`, and this one looks like another \
                 format; check the linter's options: {}",
                tail(line)
            )
        })
    }
}
