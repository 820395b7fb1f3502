//! `human-input` steps, answered by a flag, a pipe and a terminal.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::support::{Project, RunOutput, VisorCommand, wait_until};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/steps/human-input.yaml");
const TWO_QUESTIONS: &str = "
steps:
  name: {type: human-input, prompt: 'Name for {{ pr.head }}?', placeholder: one word}
  notes: {type: human-input, depends_on: [name], prompt: 'Notes?', multiline: true}
";

fn asking(keys: &str) -> Project {
    Project::with_config(&format!("steps: {{ask: {{type: human-input, prompt: 'Go on?', {keys}}}}}"))
}

fn visor(project: &Project, args: &[&str]) -> VisorCommand {
    project.visor(&[&["--output", "json"], args].concat())
}

fn answer(ran: &RunOutput, step: &str) -> String {
    ran.step(step)["output"]["text"].as_str().unwrap_or_else(|| panic!("{ran:#?}")).to_owned()
}

#[test]
fn the_example_goes_on_only_with_approval() {
    let project = Project::new();
    visor(&project, &["--config", EXAMPLE]).stdin("yes\n").run().exits(0).logs("Releasing.");
    let ran = visor(&project, &["--config", EXAMPLE]).run().exits(0);
    assert_eq!(answer(&ran, "approval"), "no");
    assert!(!ran.stderr.contains("Releasing."));
}

#[test]
fn a_message_outranks_the_default_in_ci_and_a_pipe() {
    let project = asking("default: later");
    let answered =
        |args| answer(&visor(&project, args).env("CI", "true").stdin("piped").run().exits(0), "ask");
    assert_eq!(answered(&[]), "later");
    assert_eq!(answered(&["--message", "1111"]), "1111");
    visor(&asking(""), &[]).env("CI", "true").run().exits(0).logs("nobody is there to ask");
}

#[test]
fn a_lone_question_takes_the_whole_pipe_as_clean_text() {
    let ran = visor(&asking(""), &[]).stdin("\u{feff}één\r\ntwo\u{7}\r\n").run().exits(0);
    assert_eq!(answer(&ran, "ask"), "één\ntwo");
}

#[test]
fn several_questions_take_a_pipe_line_by_line() {
    let ran = visor(&Project::with_config(TWO_QUESTIONS), &[]).stdin("Mia\nfirst\nsecond\n").run().exits(0);
    assert_eq!([answer(&ran, "name"), answer(&ran, "notes")], ["Mia", "first\nsecond"]);
}

#[test]
fn an_empty_answer_needs_allow_empty_and_a_huge_one_is_refused() {
    visor(&asking(""), &[]).run().exits(1).prints("no answer was given");
    assert_eq!(answer(&visor(&asking("allow_empty: true"), &[]).run().exits(0), "ask"), "");
    visor(&asking(""), &[]).stdin(vec![b'a'; 5_000_000]).run().exits(1).prints("limit of 100 KiB");
}

/// The binary in a pseudo-terminal, whose input stays open.
struct Terminal<'a> {
    project: &'a Project,
    script: std::process::Child,
}

impl<'a> Terminal<'a> {
    fn open(project: &'a Project) -> Self {
        let mut script = Command::new("script");
        script.args(["-qefc", r#"exec "$VISOR" --output json >"$HOME/result""#, "/dev/null"]).env_clear();
        script
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", project.scratch(""))
            .env("TERM", "xterm");
        script.env("VISOR", env!("CARGO_BIN_EXE_visor")).current_dir(project.repo.path());
        let screen = fs::File::create(project.scratch("screen")).unwrap();
        Self { project, script: script.stdin(Stdio::piped()).stdout(screen).spawn().unwrap() }
    }

    fn after(self, shown: &str, typed: &str) -> Self {
        wait_until(|| visor_host::text(&fs::read(self.project.scratch("screen")).unwrap()).contains(shown));
        self.script.stdin.as_ref().unwrap().write_all(typed.as_bytes()).unwrap();
        self
    }

    fn end(mut self) -> RunOutput {
        let _still_open = self.script.stdin.take();
        let code = self.script.wait().unwrap().code();
        let read = |name| visor_host::text(&fs::read(self.project.scratch(name)).unwrap());
        RunOutput { code, stdout: read("result"), stderr: read("screen"), trace: Vec::new() }
    }
}

#[test]
#[ignore = "needs script"]
fn a_terminal_shows_each_question_and_insists_on_an_answer() {
    let project = Project::with_config(TWO_QUESTIONS);
    let terminal = Terminal::open(&project).after("one word", "\n").after("An answer is required.", "Mia\n");
    let ran = terminal.after("Ctrl-D", "first\nsecond\n\u{4}").end().exits(0).logs("Name for main?");
    assert_eq!([answer(&ran, "name"), answer(&ran, "notes")], ["Mia", "first\nsecond"]);
}

#[test]
#[ignore = "needs script"]
fn silence_ends_in_the_default_a_timeout_or_an_interrupt() {
    assert_eq!(answer(&Terminal::open(&asking("timeout: 1, default: later")).end().exits(0), "ask"), "later");
    Terminal::open(&asking("timeout: 1")).end().exits(1).prints("no answer came within 1s");
    Terminal::open(&asking("")).after("Go on?", "\u{3}").end().exits(130);
}
