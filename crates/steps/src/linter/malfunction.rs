//! Tells a linter that malfunctioned from one that found problems. Both print errors and exit non-zero.

use regex::regex;
use visor_findings::Severity;
use visor_findings::linter::{SelectedFindings, without_escapes};
use visor_tools::shell::tail;

use super::report::cannot_read;
use super::{DID_NOT_CHECK, LinterRun};

/// A shell reports a program that a signal killed with this exit code plus the signal's number.
const KILLED: i32 = 128;
/// Exit codes from this one up mean that `timeout`, Docker or the shell could not run a program to its end.
pub(super) const NOT_RUN: i32 = 124;
/// The exit code of `xargs` when a program that it ran exited with 1.
const XARGS: i32 = 123;
/// The linters that exit with another code than 1 when they find only warnings, and that code.
const OTHER_CODES: [(&str, i32); 16] = [
    ("ansible-lint", 2),
    ("brakeman", 3),
    ("buf lint", 100),
    ("codespell", 65),
    ("detekt", 2),
    ("haml-lint", 65),
    ("phpcs", 2),
    ("phpmd", 2),
    ("pmd", 4),
    ("reek", 2),
    ("slim-lint", 65),
    ("stylelint", 2),
    ("swiftlint", 2),
    ("tflint", 2),
    ("typos", 2),
    ("vulture", 3),
];

/// True if `line` is how a shell, a wrapper or a runtime says that a program did not start, or crashed.
pub(super) fn is_crash(line: &str) -> bool {
    regex!(r#"(?x)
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
        "#).is_match(line)
}

/// True if `line` is an error about the linter itself, such as `cc1: fatal error: …` or `usage: …`.
fn is_own_error(line: &str) -> bool {
    // Such lines only report a finding, count the findings, or pass on the linter's exit code.
    let about_findings = regex!(
        r"(?i)^\w+: [^:]+:[0-9]+:|\bexit|\bcommand failed|could not compile|too many warnings|[0-9] (?:\w+ )?(?:error|warning|issue|problem|violation)"
    );
    regex!(r"(?i)^(?:[^\s:]+: )?(?:fatal error|fatal|error|usage): ").is_match(line)
        && !about_findings.is_match(line)
}

/// True if `line` says, without the word `error`, that a program rejects its options or cannot do its work.
fn is_refusal(line: &str) -> bool {
    let refusal = regex!(
        r"(?xi) ^(?:[^\s:]+:\x20)?(?:failed\x20to|unable\x20to|cannot|can't|could\x20not|couldn't)\x20
        | ^(?:[^\s:]+:\x20)?(?:unknown|invalid|unrecogni[sz]ed|illegal)\x20(?:option|flag|argument|value|command|format|config)
        | ^\S+\x20failed[.:!]?$ | :\x20No\x20such\x20file\x20or\x20directory$"
    );
    // Warnings, and complaints from helpers such as `rm`, do not keep the linter from its work.
    let harmless = regex!(
        r"(?i)^\W*(?:warn|note|info|hint|debug)|^(?:rm|rmdir|mkdir|ls|grep|tput|stty|chmod|tee):|cache|update|locale"
    );
    refusal.is_match(line) && !harmless.is_match(line)
}

impl LinterRun<'_> {
    /// Returns a message if the linter malfunctioned, in which case its findings cannot be trusted.
    pub(super) fn malfunction(&self, selection: &SelectedFindings) -> Option<String> {
        let (stdout, stderr) = (without_escapes(&self.exit.stdout), without_escapes(&self.exit.stderr));
        // Standard output is searched for errors only in the text formats. In the others it is a report
        // that may quote anything.
        let format = &self.settings.format;
        let printed = if format.is_text() { &*stdout } else { "" };
        let lines: Vec<_> = printed.lines().chain(stderr.lines()).map(str::trim_end).collect();
        let code = self.linters_code(&lines);

        let with_exit = |cause: &str| Some(format!("{cause}; it {}", self.exit.failure_text()));
        if !(0..KILLED).contains(&code) {
            return with_exit("the linter was killed, so its report may be incomplete");
        }
        if code >= NOT_RUN {
            return with_exit("the command did not run to its end");
        }
        if let Some(reason) = &selection.failure {
            return Some(format!("{DID_NOT_CHECK}: {reason}"));
        }
        let may_have_failed = code != 0 || self.may_hide_status();
        if !may_have_failed && format.is_document() && !stdout.trim().is_empty() {
            return None;
        }
        if let Some(line) = lines.iter().find(|line| is_crash(line)) {
            return Some(format!("the linter did not start, or crashed: {}", tail(line)));
        }
        let is_empty = selection.findings.is_empty() && selection.filtered == 0;
        if let Some(finding) = &selection.leftover.finding {
            return Some(cannot_read(format, finding));
        }
        let mut error = None;
        if may_have_failed || is_empty {
            // An entry may start with `error:` too.
            let unread = selection.leftover.lines.iter().map(String::as_str).collect();
            let lines = if format.is_text() { &unread } else { &lines };
            error = lines.iter().copied().find(|line| is_own_error(line));
        }
        if error.is_none() && is_empty && self.may_hide_status() {
            error = stderr.lines().map(str::trim_end).find(|line| is_refusal(line));
        }
        if let Some(line) = error {
            return Some(format!("the linter gave an error of its own: {}", tail(line)));
        }
        match code {
            0 if is_empty => self.missing_report(stdout.trim()),
            0 => None,
            _ => with_exit(&self.unexplained_code(code, selection)?),
        }
    }

    /// Returns the linter's own exit code. `make` prints that code, and then itself exits with 2.
    fn linters_code(&self, lines: &[&str]) -> i32 {
        let make_error = regex!(r"^\S*make(?:\[[0-9]+\])?: (?:\*\*\* )?\[.*\] Error ([0-9]+)");
        let printed = || lines.iter().filter_map(|line| make_error.captures(line)?[1].parse::<i32>().ok());
        // With nested `make`s, the innermost one prints its error first.
        let innermost = if self.exit.code == 2 { printed().next() } else { None };
        printed().find(|code| *code >= NOT_RUN).or(innermost).unwrap_or(self.exit.code)
    }

    /// True if the shell's exit code may come from another program than the linter, as in `lint | tee log`.
    fn may_hide_status(&self) -> bool {
        self.command.trim().contains(['|', ';', '\n'])
    }

    /// Returns a message if the findings outside the change do not account for the non-zero exit `code`.
    fn unexplained_code(&self, code: i32, selection: &SelectedFindings) -> Option<String> {
        if !selection.findings.is_empty() {
            return None;
        }
        let gravest = selection.gravest_filtered;
        if selection.gravest_unknown > gravest
            && let Some(path) = selection.unknown_paths.first()
        {
            return Some(format!(
                "the linter's errors are in files that the repository does not have, such as {path}; \
                 if it runs in another directory, set `working_directory`"
            ));
        }
        let has_own_code = OTHER_CODES.iter().any(|(name, own)| code == *own && self.command.contains(name));
        // Pylint's exit code is a bit set: 1 means a fatal message, 32 a usage error, and the rest findings.
        let pylint_output = regex!(r": [CRWE][0-9]{4}: |\*{13} Module ");
        let is_pylint = self.command.contains("pylint") || pylint_output.is_match(&self.exit.stdout);
        let means_findings =
            matches!(code, 1 | XARGS) || has_own_code || (is_pylint && code % 2 == 0 && code < 32);
        if means_findings || gravest >= Some(Severity::Error) {
            return None;
        }
        Some(format!(
            "the command failed, and reports only warnings outside the change; if your linter exits with \
             {code} for those, end the command with `|| [ $? = {code} ]`"
        ))
    }

    /// Returns a message if a command that succeeded without findings seems to have printed no report.
    fn missing_report(&self, stdout: &str) -> Option<String> {
        // `xargs` and `find -exec` do not start the linter if there is no file to check.
        let may_skip = ["xargs", "-exec "].iter().any(|word| self.command.contains(word));
        (self.settings.format.is_document() && stdout.is_empty() && !may_skip)
            .then(|| "the command printed no report; if it writes a file, add `; cat FILE`".to_owned())
    }
}
