//! `visor completions`: a script that completes commands and flags in a shell.

use clap::Command;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;
use visor::Format;

use crate::args::{definition, event_names};
use crate::output;

const FORMATS: [Format; 4] = [Format::Table, Format::Json, Format::Markdown, Format::Sarif];

#[derive(clap::Args)]
pub struct CompletionsFlags {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(flags: CompletionsFlags) -> anyhow::Result<bool> {
    // The script is buffered because the generator panics if it cannot write, for example to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut with_choices(visible_definition()), "visor", &mut script);
    output::print(&String::from_utf8(script)?).map(|()| true)
}

/// Returns the command line without hidden commands, and without the `fix` flags that `review` and `debug`
/// hide. They must be removed, because clap's generators complete hidden items too.
fn visible_definition() -> Command {
    let whole = definition();
    let commands = whole.get_subcommands().filter(|command| !command.is_hide_set());
    let mut visible = Command::new("visor").version(env!("CARGO_PKG_VERSION"));
    visible = visible.args(whole.get_arguments()).subcommands(commands.cloned());
    for name in ["review", "debug"] {
        visible = visible.mut_subcommand(name, |command| {
            let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
            Command::new(name).about(command.get_about().cloned().unwrap_or_default()).args(flags)
        });
    }
    visible
}

/// Lists the values of `--event` and `--output`, whose parsers do not tell clap what they accept.
fn with_choices(command: Command) -> Command {
    command.mut_subcommands(with_choices).mut_args(|flag| match (flag.get_long(), flag.get_id().as_str()) {
        _ if !flag.get_possible_values().is_empty() => flag,
        (Some("event"), _) => flag.value_parser(PossibleValuesParser::new(event_names().chain(["all"]))),
        (Some("output"), "format") => flag.value_parser(FORMATS.map(Format::as_str)),
        _ => flag,
    })
}
