//! Writes the job's log and its workflow commands, such as `::error::`. Text from elsewhere is escaped, so
//! that the runner never takes it for a command.

use std::io::Write;

use parking_lot::Mutex;
use visor_config::Diagnostic;
use visor_github::{Annotation, AnnotationLevel};
use visor_host::Redactor;

/// The most annotations of one level that the runner shows for a step.
const MAX_PER_LEVEL: usize = 10;
/// The length at which the runner cuts off an annotation.
const MAX_MESSAGE_CHARS: usize = 4096;

/// Standard output, as the runner reads it.
pub(crate) struct Console {
    stdout: Mutex<Box<dyn Write + Send>>,
    redactor: Redactor,
}

impl Console {
    pub fn new(stdout: Box<dyn Write + Send>, redactor: Redactor) -> Self {
        Self { stdout: Mutex::new(stdout), redactor }
    }

    /// Prints text, escaped so that GitHub's runner cannot take it for a workflow command.
    pub fn text(&self, text: &str) {
        self.write(&defuse(&self.redactor.redact(text.trim_end())));
    }

    /// Prints text as a collapsed group in the job's log.
    pub fn folded(&self, heading: &str, text: &str) {
        self.command("group", &[], heading);
        self.text(text);
        self.command("endgroup", &[], "");
    }

    pub fn error(&self, message: &str) {
        self.command("error", &[("title", "Visor")], message);
    }

    pub fn warning(&self, message: &str) {
        self.command("warning", &[("title", "Visor")], message);
    }

    /// Marks a mistake on its line of the config.
    pub fn config_error(&self, mistake: &Diagnostic) {
        if let Some((file, line)) = mistake.file.as_ref().zip(mistake.line) {
            let line = line.to_string();
            self.command("error", &[("file", file), ("line", &line), ("title", "Visor")], &mistake.message);
        }
    }

    /// Prints annotations as workflow commands, up to the runner's limit for each level.
    pub fn annotate(&self, annotations: &[Annotation]) {
        use AnnotationLevel::{Failure, Notice, Warning};

        for (level, command) in [(Failure, "error"), (Warning, "warning"), (Notice, "notice")] {
            for note in annotations.iter().filter(|note| note.annotation_level == level).take(MAX_PER_LEVEL) {
                let (first, last) = (note.start_line.to_string(), note.end_line.to_string());
                let properties =
                    [("file", &note.path), ("line", &first), ("endLine", &last), ("title", &note.title)];
                self.command(command, &properties.map(|(key, value)| (key, value.as_str())), &note.message);
            }
        }
    }

    fn command(&self, name: &str, properties: &[(&str, &str)], message: &str) {
        let property = |(key, value): &(&str, &str)| {
            format!("{key}={}", escape(&self.redactor.redact(value)).replace(':', "%3A").replace(',', "%2C"))
        };
        let properties = properties.iter().map(property).collect::<Vec<_>>().join(",");
        let message: String = self.redactor.redact(message).chars().take(MAX_MESSAGE_CHARS).collect();
        let gap = if properties.is_empty() { "" } else { " " };
        self.write(&format!("::{name}{gap}{properties}::{}", escape(&message)));
    }

    fn write(&self, line: &str) {
        let mut stdout = self.stdout.lock();
        // If the log cannot be written there is nowhere to report that, and GitHub already has the results.
        let _ = writeln!(stdout, "{line}").and_then(|()| stdout.flush());
    }
}

fn escape(text: &str) -> String {
    defuse_old_form(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

/// Breaks up anything that looks like a workflow command with a zero-width space. The runner takes `::` at
/// the start of a line for one, even after indentation or a lone carriage return.
fn defuse(text: &str) -> String {
    let line = |line: &str| {
        if line.trim_start().starts_with("::") {
            line.replacen("::", ":\u{200B}:", 1)
        } else {
            line.to_owned()
        }
    };
    defuse_old_form(text).split_inclusive(['\n', '\r']).map(line).collect()
}

/// Breaks up `##[`, the older syntax of workflow commands, which the runner obeys anywhere in a line.
fn defuse_old_form(text: &str) -> String {
    text.replace("##[", "##\u{200B}[")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(print: impl FnOnce(&Console)) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let redactor = Redactor::default();
        redactor.add("100%secret");
        print(&Console::new(Box::new(file.reopen().unwrap()), redactor));
        std::fs::read_to_string(file.path()).unwrap()
    }

    fn note(message: &str) -> Annotation {
        Annotation {
            path: "a,b:c.rs".into(),
            start_line: 3,
            end_line: 4,
            annotation_level: AnnotationLevel::Warning,
            title: "x::y\n".into(),
            message: message.into(),
            raw_details: None,
        }
    }

    #[test]
    fn an_annotation_is_one_line_whatever_it_holds() {
        assert_eq!(
            printed(|console| console.annotate(&[note("5%0A\r\n::error::100%secret")])),
            "::warning file=a%2Cb%3Ac.rs,line=3,endLine=4,title=x%3A%3Ay%0A::5%250A%0D%0A::error::***\n"
        );
    }

    #[test]
    fn only_as_many_annotations_as_the_runner_shows_are_printed() {
        assert_eq!(printed(|console| console.annotate(&vec![note("x"); 25])).lines().count(), 10);
    }

    #[test]
    fn text_issues_no_command() {
        let log =
            printed(|console| console.text("::error::a\n \t::stop-commands::b\r:::c d ##[error]e std::io"));
        assert!(!log.split(['\n', '\r']).any(|line| line.trim_start().starts_with("::")), "{log}");
        assert!(!log.contains("##[") && log.contains("std::io"), "{log}");
    }
}
