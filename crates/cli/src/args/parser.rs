//! The one definition of the command line, from which parsing, help and completions all come.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args as _, Command, CommandFactory, FromArgMatches};
use visor_repair::RepairCommand;

use super::repair::{FIX_HEADING, RepairArgs};
use super::{Args, CliCommand, paths};

/// The parsed command line. clap also returns a request for help or the version as an error.
pub enum CommandLine {
    /// `review` with a pull request, `debug` or `fix`. These commands report mistakes in their own way.
    Repair(RepairCall, Result<Box<RepairArgs>, clap::Error>),
    /// A run of the configuration, or any other subcommand.
    General(Result<Box<Args>, clap::Error>),
}

/// What a repair command needs to print its summary, even when its command line is invalid.
pub struct RepairCall {
    /// True if the program was started under the name `revisor`, which offers only the repair commands.
    pub is_revisor: bool,
    pub command: Option<RepairCommand>,
    pub json: bool,
}

pub fn definition() -> Command {
    let repair = |name: &'static str| {
        let command = Command::new(name).version(env!("CARGO_PKG_VERSION")).display_name("visor");
        RepairArgs::augment_args(command).args_override_self(true)
    };
    let fix = repair("fix").visible_alias("issue").about("Fix an issue, and open a pull request");
    // `review` and `debug` accept the flags of `fix` with a warning, but do not advertise them.
    let debug = repair("debug").about("Find the cause of a problem").mut_args(|flag| {
        let is_for_fix = flag.get_help_heading() == Some(FIX_HEADING);
        flag.hide(is_for_fix)
    });
    let visor = Args::command().mut_subcommand("review", |review| with_pull_request(review, &debug));
    visor.subcommands([debug, fix])
}

/// Adds to the local `review` command an optional pull request, and the flags that go with one.
fn with_pull_request(review: Command, repair: &Command) -> Command {
    let missing = repair.get_arguments().filter(|flag| !has_flag(&review, flag));
    let missing: Vec<_> = missing.map(|flag| flag.clone().help_heading("With a pull request")).collect();
    review.version(env!("CARGO_PKG_VERSION")).display_name("visor").args(missing).mut_arg("input", |input| {
        let input = input.required(false).required_if_eq("json", "true").help_heading(None);
        input.help("A pull request, by its URL or OWNER/REPO#N; or the paths to limit a local review to")
    })
}

/// Returns the part of `visor`'s definition that `revisor` offers: the repair commands and their flags.
fn revisor_definition(visor: &Command) -> Command {
    let [debug, fix] = ["debug", "fix"].map(|name| subcommand(visor, name));
    let review = Command::new("review").about("Review a pull request").args_override_self(true);
    Command::new("revisor")
        .about("Reviews a pull request, diagnoses a problem or fixes an issue, in a temporary clone")
        .version(env!("CARGO_PKG_VERSION"))
        .override_usage("revisor [OPTIONS] <COMMAND> <TARGET>...")
        .propagate_version(true)
        .args(fix.get_arguments().filter(|flag| !flag.is_positional()))
        .subcommands([review.args(debug.get_arguments()), debug.clone(), fix.clone()])
        .subcommand_required(true)
}

/// Parses `argv`, whose first word is the program.
pub fn parse(mut argv: Vec<OsString>) -> CommandLine {
    let visor = definition();
    let is_revisor = argv.first().is_some_and(|path| Path::new(path).file_stem() == Some("revisor".as_ref()));
    let json = argv.iter().any(|word| word == "--json");
    let mut operands = operand_positions(&argv, &visor);
    let paths = if is_revisor || json { Vec::new() } else { paths::take(&mut argv, &operands, &visor) };
    if !paths.is_empty() {
        operands = operand_positions(&argv, &visor);
    }
    let named = operands.first().and_then(|&position| visor.find_subcommand(&argv[position]));
    let command = named.and_then(|named| repair_command(named.get_name()));
    let is_repair = match command {
        _ if is_revisor => true,
        Some(RepairCommand::Review) => json || operands.len() > 1,
        Some(_) => true,
        // A script that misspells the command still gets the JSON summary that it asked for.
        None => json && named.is_none() && !operands.is_empty(),
    };
    // The flags of a repair command may come before it, but clap takes them only after it.
    if is_repair && let Some(&position) = operands.first() {
        argv[1..=position].rotate_right(1);
    }
    let call = RepairCall { is_revisor, command, json };
    let matches = match get_matches(if is_revisor { revisor_definition(&visor) } else { visor }, argv) {
        Ok(matches) => matches,
        Err(error) if is_repair => return CommandLine::Repair(call, Err(error)),
        Err(error) => return CommandLine::General(Err(error)),
    };
    match (command, matches.subcommand()) {
        (Some(command), Some((_, given))) if given.contains_id("input") => {
            let args =
                RepairArgs::from_arg_matches(given).map(|args| Box::new(RepairArgs { command, ..args }));
            CommandLine::Repair(RepairCall { json: given.get_flag("json"), ..call }, args)
        }
        _ => CommandLine::General(Args::from_arg_matches(&matches).map(|args| with_paths(args, paths))),
    }
}

fn with_paths(mut args: Args, paths: Vec<PathBuf>) -> Box<Args> {
    match &mut args.command {
        Some(CliCommand::Review(flags)) => flags.change.paths = paths,
        _ => args.run.change.paths = paths,
    }
    Box::new(args)
}

/// Runs clap, and then refuses the flags of `review` that belong to its other form: those of a local run
/// if there is a pull request, and those for a pull request if there is none.
fn get_matches(mut definition: Command, argv: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let matches = definition.try_get_matches_from_mut(argv)?;
    let Some(("review", given)) = matches.subcommand() else { return Ok(matches) };
    let review = subcommand(&definition, "review");
    let allowed = if given.contains_id("input") { subcommand(&definition, "fix") } else { &definition };
    let is_given = |flag: &Arg| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
    let refused = review.get_arguments().find(|flag| !has_flag(allowed, flag) && is_given(flag));
    let Some(name) = refused.and_then(Arg::get_long) else { return Ok(matches) };
    let advice = if given.contains_id("input") { "" } else { "; it needs a pull request to review" };
    let message = format!("unexpected argument '--{name}' found{advice}");
    Err(review.clone().error(ErrorKind::UnknownArgument, message))
}

/// Returns the positions in `argv` of the words that are neither a flag nor the value of one.
///
/// clap cannot say this, because it stops at the first flag that is misplaced or misspelt.
fn operand_positions(argv: &[OsString], visor: &Command) -> Vec<usize> {
    // `review` has every flag of a run and every flag of the repair commands.
    let flags = || subcommand(visor, "review").get_arguments();
    let takes_value = |flag: &Arg| flag.get_action().takes_values();
    let mut operands = Vec::new();
    let mut words = argv.iter().enumerate().skip(1).peekable();
    while let Some((position, word)) = words.next() {
        let word = word.to_string_lossy();
        let value_follows = if let Some(long) = word.strip_prefix("--") {
            match flags().find(|flag| flag.get_long() == Some(long)) {
                Some(flag) => takes_value(flag),
                None if long.is_empty() || long.contains('=') || !operands.is_empty() => false,
                // Between a misspelt flag and the command, a word can only be that flag's value.
                None => words.peek().is_some_and(|(_, next)| visor.find_subcommand(next).is_none()),
            }
        } else if let Some(shorts) = word.strip_prefix('-') {
            // The value of `-qo json` is the next word, but that of `-qojson` is attached.
            let has_value = |short| flags().any(|flag| flag.get_short() == Some(short) && takes_value(flag));
            shorts.find(has_value).is_some_and(|index| index + 1 == shorts.len())
        } else {
            operands.push(position);
            false
        };
        if value_follows {
            words.next();
        }
    }
    operands
}

fn repair_command(subcommand: &str) -> Option<RepairCommand> {
    match subcommand {
        "review" => Some(RepairCommand::Review),
        "debug" => Some(RepairCommand::Debug),
        "fix" => Some(RepairCommand::Fix),
        _ => None,
    }
}

fn subcommand<'a>(parent: &'a Command, name: &str) -> &'a Command {
    parent.find_subcommand(name).expect("the definition has this subcommand")
}

fn has_flag(command: &Command, flag: &Arg) -> bool {
    command.get_arguments().any(|own| own.get_id() == flag.get_id())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn parse_line(line: &str) -> CommandLine {
        parse(line.split(' ').map(OsString::from).collect())
    }

    fn repair(line: &str) -> Box<RepairArgs> {
        match parse_line(line) {
            CommandLine::Repair(_, args) => args.unwrap(),
            CommandLine::General(_) => unreachable!("`{line}` is not read as a repair command"),
        }
    }

    fn error(line: &str) -> (Option<RepairCall>, clap::Error) {
        match parse_line(line) {
            CommandLine::Repair(call, Err(error)) => (Some(call), error),
            CommandLine::General(Err(error)) => (None, error),
            _ => unreachable!("`{line}` is accepted"),
        }
    }

    #[test]
    fn the_definition_is_consistent() {
        revisor_definition(&definition()).debug_assert();
        definition().debug_assert();
    }

    #[test]
    fn a_command_with_a_target_is_a_repair_command() {
        for (line, command, input) in [
            ("visor review a/b#1", RepairCommand::Review, "a/b#1"),
            ("visor -qo json review a/b#1", RepairCommand::Review, "a/b#1"),
            ("visor --model fix -y issue a/b#1", RepairCommand::Fix, "a/b#1"),
            ("visor --model=m --debug debug why --keep fix", RepairCommand::Debug, "why fix"),
            ("visor debug -- -why --json", RepairCommand::Debug, "-why --json"),
            ("visor -- debug -why", RepairCommand::Debug, "-why"),
            ("/bin/revisor --json review a/b#1", RepairCommand::Review, "a/b#1"),
            ("revisor.exe issue a/b#1", RepairCommand::Fix, "a/b#1"),
        ] {
            let args = repair(line);
            assert_eq!((args.command, args.input.join(" ").as_str()), (command, input), "{line}");
        }
    }

    #[test]
    fn repair_flags_count_in_any_position_and_the_last_one_wins() {
        for program in ["visor", "revisor"] {
            for name in ["review", "debug", "fix"] {
                let line = format!("{program} --model a --timeout 5 -y {name} --dry-run a/b#1 --model b -v");
                let args = repair(&line);
                let options = args.options();
                assert_eq!((options.model.as_deref(), options.attempts), (Some("b"), 3), "{line}");
                assert_eq!(options.timeout, Some(Duration::from_millis(5)), "{line}");
                assert!(options.dry_run && args.fix.yes && args.output.verbose, "{line}");
            }
        }
    }

    #[test]
    fn the_name_of_a_repair_command_can_be_a_value() {
        for line in [
            "visor",
            "visor review",
            "visor code-review --base fix -qo json",
            "visor --check fix",
            "visor -c debug --fix --debug",
            "visor test fix --json -",
        ] {
            assert!(matches!(parse_line(line), CommandLine::General(Ok(_))), "{line}");
        }
    }

    #[test]
    fn a_mistake_in_a_repair_command_keeps_its_summary() {
        for (line, command, cause) in [
            ("visor --json -y --modle x fix a/b#1", Some(RepairCommand::Fix), "'--modle'"),
            ("visor fix a/b#1 --frobnicate --json", Some(RepairCommand::Fix), "'--frobnicate'"),
            ("visor --json -y fxi a/b#1", None, "'fxi'"),
            ("visor --json please fix a/b#1", None, "'please'"),
            ("visor --json -y review", Some(RepairCommand::Review), "required"),
            ("visor review --frobnicate a/b#1", Some(RepairCommand::Review), "'--frobnicate'"),
            ("visor --base main review a/b#1", Some(RepairCommand::Review), "'--base'"),
            ("visor debug", Some(RepairCommand::Debug), "required"),
            ("revisor review", Some(RepairCommand::Review), "required"),
            ("revisor validate", None, "'validate'"),
            ("revisor", None, "requires"),
        ] {
            let (call, error) = error(line);
            assert!(error.to_string().contains(cause), "{line}: {}", error);
            let summary = call.map(|call| (call.command, call.json));
            assert_eq!(summary, Some((command, line.contains("--json"))), "{line}");
        }
    }

    #[test]
    fn no_other_command_takes_a_repair_flag_or_a_flag_before_its_name() {
        for line in [
            "visor --json",
            "visor plan --json",
            "visor --json validate",
            "visor review --model m",
            "visor review --base main --attempts 2",
            "visor -q review",
            "visor --config a.yaml validate",
        ] {
            let (call, error) = error(line);
            assert!(error.use_stderr() && call.is_none(), "{line}");
        }
    }

    #[test]
    fn help_and_version_describe_the_command_that_was_named() {
        for (line, text) in [
            ("visor fix --help", "--upstream-branch"),
            ("visor help issue", "--upstream-branch"),
            ("visor review --help", "--base"),
            ("visor review a/b#1 --help", "--agent"),
            ("revisor --help", "Usage: revisor"),
            ("visor fix -V", concat!("visor ", env!("CARGO_PKG_VERSION"))),
        ] {
            let (_, shown) = error(line);
            assert!(!shown.use_stderr() && shown.to_string().contains(text), "{line}: {shown}");
        }
    }
}
