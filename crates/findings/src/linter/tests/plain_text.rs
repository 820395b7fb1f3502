//! The text formats and patterns, and the lines that they do not read.

use super::*;

const TEXT_FORMATS: [LinterFormat; 4] =
    [LinterFormat::Gcc, LinterFormat::Msvc, LinterFormat::Github, LinterFormat::Stylish];

fn pattern(written: &str) -> LinterFormat {
    LinterFormat::Pattern(written.parse().unwrap())
}

/// Returns the entries of a report that is read whole, and alike with colours and CRLF.
fn entries(format: &LinterFormat, printed: &str) -> Vec<String> {
    let coloured = printed.lines().map(|line| format!("\x1b[1m{line}\x1b[0m\r\n")).collect::<String>();
    let [plain, coloured] = [(printed, ""), ("", &coloured)].map(|(stdout, stderr)| {
        let report = LinterReport::read(format, stdout, stderr).unwrap();
        assert_eq!(report.leftover.finding, None);
        let describe = |LintDiagnostic { finding: it, column, .. }: &LintDiagnostic| {
            let place = it.location().unwrap_or_default();
            format!("{place} {column} {} {} {}", it.severity, it.rule_id, it.message)
        };
        report.diagnostics.iter().map(describe).collect::<Vec<_>>()
    });
    assert_eq!(plain, coloured);
    plain
}

fn unread(format: &LinterFormat, printed: &str) -> Option<Unreadable> {
    LinterReport::read(format, printed, "").unwrap().leftover.finding
}

#[test]
fn gcc_reads_severity_and_rule_wherever_they_stand() {
    for (line, expected) in [
        ("E501 a.py:1:2: m", "a.py:1 2 warning E501 m"),
        ("ERROR: [no-x] a.py:1:2: m", "a.py:1 2 error no-x m"),
        ("error[E1]: C:\\a.py:1:2: m", "C:\\a.py:1 2 error E1 m"),
        ("[error] src/A.scala: m", "src/A.scala 0 error lint m"),
        ("Dockerfile:1 DL3008 info: m", "Dockerfile:1 0 info DL3008 m"),
        ("a b.md:1 error MD041/first-line m", "a b.md:1 0 error MD041 m"),
        ("a.rb:1:2: C: [Correctable] Style/Not: m", "a.rb:1 2 info Style/Not m"),
        ("a.haml:1 [E] LineLength: m", "a.haml:1 0 error LineLength m"),
        ("a.php:1:2:error - NullArgument: m", "a.php:1 2 error NullArgument m"),
        ("  a.py:1:2 - warning: m (reportX)", "a.py:1 2 warning reportX m"),
        ("a.py:1: B1234[bandit]: HIGH: m", "a.py:1 0 error B1234 m"),
        ("a.py:1: [E0602(undefined-variable), f] m", "a.py:1 0 error E0602 m"),
        ("a.py:1:2:3:4: error: m  [misc]", "a.py:1-3 2 error misc m"),
        ("a.js:1:2: m [Error/no-undef]", "a.js:1 2 error no-undef m"),
        ("a.rb:1: BigClass: m [https://example.com]", "a.rb:1 0 warning BigClass m [https://example.com]"),
        ("a.hs:(1,2)-(3,4): error:\n    m", "a.hs:1-3 2 error lint m"),
        ("a.go:1:2: error strings are odd", "a.go:1 2 warning lint error strings are odd"),
        ("a.go:1:2: Error value is lost", "a.go:1 2 warning lint Error value is lost"),
        ("style guide.md:1: m", "style guide.md:1 0 warning lint m"),
        ("a.py:1:2: m\nf('b.py:3: error: x')\n  ^~\n1 problem", "a.py:1 2 warning lint m"),
        ("a.rb:1: m\n    b.rb:6: declared here", "a.rb:1 0 warning lint m"),
    ] {
        assert_eq!(entries(&LinterFormat::Gcc, line), [expected]);
    }
}

#[test]
fn msvc_is_read_from_compilers_and_from_msbuild() {
    let printed = "  2>C:\\A (x86)\\a.cs(1,2,3,4): warning CS0168: Unused [C:\\a.csproj::TargetFramework=net8.0]\n\
        a.cpp(5) : error C2065: 'x': undeclared\na.h(1): note: see this\n\
        a.ts:6:7 - error TS2322: Wrong type.\n  The reason.\n\n6 let a = 'b.ts(1,1): error TS1: x'\n      ~\n\n\
        Found 1 error in a.ts:6\nBuild FAILED.\n    1 Warning(s)";
    let expected = [
        "C:\\A (x86)\\a.cs:1-3 2 warning CS0168 Unused",
        "a.cpp:5 0 error C2065 'x': undeclared",
        "a.ts:6 7 error TS2322 Wrong type.",
    ];
    assert_eq!(entries(&LinterFormat::Msvc, printed), expected);
    let found = select(LinterFormat::Msvc, printed, LinterFilter::All, None).findings;
    let advice: Vec<_> = found.iter().filter_map(|it| it.suggestion.as_deref()).collect();
    assert_eq!(advice, ["see this", "The reason."]);
}

#[test]
fn an_error_about_the_build_means_that_nothing_was_checked() {
    for line in [
        "error TS5058: m",
        "MSBUILD : error MSB1003: m",
        "a.csproj : error NU1101: m",
        "tsconfig.json(3,5): error TS5023: m",
        "a.c(1): fatal error C1083: m",
    ] {
        assert!(select(LinterFormat::Msvc, line, LinterFilter::All, None).failure.is_some(), "{line}");
    }
}

#[test]
fn workflow_commands_are_read_with_their_escapes_and_titles() {
    let printed = "::group::a.py\n\
        ::error title=Ruff (F401),file=a%2Cb%3A.py,line=1,col=2,endLine=3,endColumn=1::a,b:.py:1:2: F401 m\n\
        ::warning file=a.py,line=4,endline=,title=Odd code::50%25%0D%0Aa::b %250A %2C\n\
        a.py:4:1: warning: the same, for people\n\
        ::notice file=a.yml,line=5,col=6::5:6 [colons] m\n::error::Nowhere\n::notice::News\n::endgroup::";
    let expected = [
        "a,b:.py:1-3 2 error F401 m",
        "a.py:4 0 warning lint Odd code: 50%\na::b %0A %2C",
        "a.yml:5 6 info colons m",
        " 0 error lint Nowhere",
    ];
    assert_eq!(entries(&LinterFormat::Github, printed), expected);
}

#[test]
fn stylish_rows_belong_to_the_path_above_them() {
    let printed = "> lint\n\n/my app/a.js\n  1:2   error    Two lines\n\nof text  some-rule\n  3:4   warning  Be brief  @x/y\n\n\
        a.css\n 5:6  ✖  Not so  no-x   \n\na.ts:7:8\nERROR: 7:8  no-var  Use let\n\n\
        a.md\n9:1-10:2 warning Too long  line-length remark-lint\n\n\
        a.yml\n  1:1       error    odd key  (keys)\n\n✖ 6 problems\n  1 error and 0 warnings are fixable";
    let expected = [
        "/my app/a.js:1 2 error lint Two lines",
        "/my app/a.js:3 4 warning @x/y Be brief",
        "a.css:5 6 error no-x Not so",
        "a.ts:7 8 error no-var Use let",
        "a.md:9-10 1 warning line-length Too long",
        "a.yml:1 1 error keys odd key",
    ];
    assert_eq!(entries(&LinterFormat::Stylish, printed), expected);
}

#[test]
fn a_pattern_crosses_lines_only_where_it_says_so() {
    let one_line = pattern(r"^(?P<path>[^:]+):(?P<row>\d+) (?P<msg>[^-]+)\s+(?P<code>\S+)");
    let found = entries(&one_line, "A banner\na.c:1 one R1\nb.c:2 two R2");
    assert_eq!(found, ["a.c:1 0 warning R1 one", "b.c:2 0 warning R2 two"]);
    for gap in [r"\n +", r"\r?\n\s*", r"\s+"] {
        let written =
            format!(r"^(?<level>\w): (?<message>.+){gap}@(?<file>.+) (?<line>\d+)-(?<endLine>\d+)$");
        let found = entries(&pattern(&(written + "\n")), "E: one\n @a.c 1-2\n\nI: two\n @b.c 3-3");
        assert_eq!(found, ["a.c:1-2 0 error lint one", "b.c:3 0 info lint two"]);
    }
}

#[test]
fn a_finding_that_is_not_read_is_named_beside_those_that_are() {
    let format = pattern(r"^(?<file>[^|]+)\|(?<line>\w+)\|(?<severity>\w+)\|(?<message>.+)");
    for line in [
        "a.py|x|error|m",
        "a.py:3: m",
        "bin/run:3: m",
        "a.ts(3,1): error TS1: m",
        "a.ts[3, 1]: m",
        "a.js: line 3, col 1, Error - m",
        "::warning file=a.py,line=3::m",
        "  3:1  error  m  rule",
        " --> a.rs:3:1",
        " 3 | ERROR | m",
        "In a.sh line 3:",
        "Bad thing (a.py:3)",
        "a.py - 3 - m",
        "would reformat a.py",
    ] {
        let error =
            unread(&format, &format!("50%\rdone\r\na.py|1|error|m\n{line}\na.py:9: later")).expect(line);
        assert!(error.line == 3 && error.cause.ends_with(line.trim()), "{error}");
    }
    let error = unread(&LinterFormat::Gcc, "a.ts(3,1): error TS1: m").unwrap();
    assert!(error.cause.contains("use the format `msvc`"), "{error}");
    assert_eq!(
        unread(&LinterFormat::Stylish, "a.js\n 1:1 error m\n\nmy script\n 2:1 error m").unwrap().line,
        5
    );
    assert_eq!(unread(&LinterFormat::Github, "::error file=a.py,line=x::m").unwrap().line, 1);
    assert_eq!(unread(&LinterFormat::Msvc, "[{\"filePath\": \"a.js\"}]").unwrap().line, 1);
}

#[test]
fn the_chatter_of_a_clean_run_is_no_finding() {
    let printed = "> app@1.0.0 lint\n> tsc -p tsconfig.json\nTime Elapsed 00:00:01.23\n    0 Error(s)\n\
        12:30:05 PM - Found 0 errors.\na.md: no issues found\nUsing proxy.example.com:8080 for downloads\n\
        Pulling example.io/lint.js:1.2 now\n(node:12) ExperimentalWarning: modules\n    at load (/a/b.js:1:2)\n\
        /usr/lib/python3/x.py:12: DeprecationWarning: old\n{\"level\":\"info\"}\nSee https://example.dev:8443/a for more\n\
        warning: a setting in pyproject.toml is deprecated\n[INFO] Building com.example:app 1.0\n✔ No problems";
    for format in TEXT_FORMATS.into_iter().chain([pattern("^!(?<file>.+)!(?<message>.+)")]) {
        assert_eq!(entries(&format, printed), [""; 0], "{format:?}");
    }
}

#[test]
fn sarif_fails_in_each_way_that_an_invocation_can_say_so() {
    let failure = |invocation| {
        let kinds = json!([{"id": "N", "defaultConfiguration": {"level": "error"}}]);
        let run =
            json!({"tool": {"driver": {"notifications": kinds}}, "invocations": [invocation], "results": []});
        LinterReport::read(&LinterFormat::Sarif, &json!({"runs": [run]}).to_string(), "").unwrap().failure
    };
    let notifying = |it| json!({"executionSuccessful": true, "toolExecutionNotifications": [it]});
    for invocation in [
        notifying(json!({"level": "error", "message": {"text": "why"}})),
        notifying(json!({"descriptor": {"index": 0}, "exception": {"message": "why"}})),
        json!({"processStartFailureMessage": "why"}),
        json!({"exitSignalName": "why"}),
        json!({"executionSuccessful": false, "exitCodeDescription": "why"}),
    ] {
        assert_eq!(failure(invocation).unwrap(), "the tool says that it failed: why");
    }
    assert_eq!(failure(notifying(json!({"level": "warning", "descriptor": {"id": "N"}}))), None);
    assert_eq!(failure(json!({"executionSuccessful": true, "exitCode": 1})), None);
}

#[test]
fn xml_may_be_wide_and_deep() {
    let attributes: String = (0..50_000).map(|number| format!(" a{number}='1'")).collect();
    let (open, close) = ("<a>".repeat(50_000), "</a>".repeat(50_000));
    let xml = format!(
        "<checkstyle>{open}{close}<file name='a.c'><error line='1' message='m'{attributes}/></file></checkstyle>"
    );
    let report = LinterReport::read(&LinterFormat::Checkstyle, &xml, "").unwrap();
    assert_eq!(report.diagnostics[0].as_reason(), "a.c:1: m");
}
