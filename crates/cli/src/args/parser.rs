//! The one definition of the command line, from which parsing, help and completions all come.

use std::ffi::OsString;
use std::path::Path;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args as _, Command, CommandFactory, FromArgMatches};
use visor_repair::Command as RepairCommand;

use super::Args;
use super::repair::{FIX_HEADING, RepairArgs};

/// The name that the program was started under. As `revisor` it offers only the repair commands.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ProgramName {
    Visor,
    Revisor,
}

impl ProgramName {
    pub fn of(argv: &[OsString]) -> Self {
        match argv.first().and_then(|path| Path::new(path).file_stem()) {
            Some(name) if name == "revisor" => Self::Revisor,
            _ => Self::Visor,
        }
    }
}

/// A valid command line.
pub enum CommandLine {
    /// `review` with a pull request, `debug` or `fix`.
    Repair(RepairCommand, Box<RepairArgs>),
    /// A run of the configuration, or any other subcommand.
    General(Box<Args>),
}

/// An invalid command line, or a request for help or the version, which clap also reports as an error.
pub struct UsageError {
    pub cause: clap::Error,
    /// Set if the line was meant for a repair command, since those report errors in their own way.
    pub repair: Option<RepairSummaryOptions>,
}

/// What a repair command needs to print its summary, even when its command line is invalid.
pub struct RepairSummaryOptions {
    pub command: Option<RepairCommand>,
    pub json: bool,
}

/// Returns all of `visor`'s commands and flags.
pub fn definition() -> Command {
    let repair = |name: &'static str| {
        let command = Command::new(name).version(env!("CARGO_PKG_VERSION")).display_name("visor");
        RepairArgs::augment_args(command).args_override_self(true)
    };
    let fix = repair("fix").visible_alias("issue").about("Fix an issue, and open a pull request");
    let debug = repair("debug").about("Find the cause of a problem").mut_args(hide_if_for_fix);
    Args::command()
        .mut_subcommand("review", |review| with_pull_request(review, &debug))
        .subcommands([debug, fix])
}

/// `review` and `debug` accept the flags of `fix` with a warning, but do not advertise them.
fn hide_if_for_fix(flag: Arg) -> Arg {
    let is_for_fix = flag.get_help_heading() == Some(FIX_HEADING);
    flag.hide(is_for_fix)
}

/// Adds to the local `review` command an optional pull request, and the flags that go with one.
fn with_pull_request(review: Command, repair: &Command) -> Command {
    let missing = repair.get_arguments().filter(|flag| !has_flag(&review, flag));
    let missing: Vec<_> = missing.map(|flag| flag.clone().help_heading("With a pull request")).collect();
    review.version(env!("CARGO_PKG_VERSION")).display_name("visor").args(missing).mut_arg("input", |input| {
        input.required(false).required_if_eq("json", "true").help("A pull request: its URL, or OWNER/REPO#N")
    })
}

/// Returns the part of `visor`'s definition that `revisor` offers: the repair commands and their flags.
fn revisor_definition(visor: &Command) -> Command {
    let fix = subcommand(visor, "fix");
    let review = Command::new("review").about("Review a pull request").args_override_self(true);
    Command::new("revisor")
        .about("Reviews a pull request, diagnoses a problem or fixes an issue, in a temporary clone")
        .version(env!("CARGO_PKG_VERSION"))
        .propagate_version(true)
        .args(fix.get_arguments().filter(|flag| !flag.is_positional()))
        .subcommand(review.args(subcommand(visor, "debug").get_arguments()))
        .subcommands([subcommand(visor, "debug"), fix].map(Command::clone))
        .subcommand_required(true)
}

/// Parses `argv`, whose first word is the program.
pub fn parse(mut argv: Vec<OsString>) -> Result<CommandLine, UsageError> {
    let visor = definition();
    let program = ProgramName::of(&argv);
    let operands = operand_positions(&argv, &visor);
    let named = operands.first().and_then(|&position| visor.find_subcommand(&argv[position]));
    let command = named.and_then(|named| repair_command(named.get_name()));
    let json = argv.iter().any(|word| word == "--json");
    let is_repair = match command {
        _ if program == ProgramName::Revisor => true,
        Some(RepairCommand::Review) => json || operands.len() > 1,
        Some(_) => true,
        // A script that misspells the command still gets the JSON summary that it asked for.
        None => json && named.is_none() && !operands.is_empty(),
    };
    // The flags of a repair command may come before it, but clap takes them only after it.
    if is_repair && let Some(&position) = operands.first() {
        argv[1..=position].rotate_right(1);
    }
    let definition = match program {
        ProgramName::Visor => visor,
        ProgramName::Revisor => revisor_definition(&visor),
    };
    read(definition, argv).map_err(|cause| UsageError {
        cause,
        repair: is_repair.then_some(RepairSummaryOptions { command, json }),
    })
}

fn read(mut definition: Command, argv: Vec<OsString>) -> Result<CommandLine, clap::Error> {
    let matches = definition.try_get_matches_from_mut(argv)?;
    if let Some((name, given)) = matches.subcommand()
        && let Some(command) = repair_command(name)
    {
        // `review` defines the flags of both its forms, and each form refuses those of the other.
        let has_target = given.contains_id("input");
        let allowed = if has_target { subcommand(&definition, "fix") } else { &definition };
        refuse_other_flags(subcommand(&definition, name), given, allowed)?;
        if has_target {
            return Ok(CommandLine::Repair(command, Box::new(RepairArgs::from_arg_matches(given)?)));
        }
    }
    Ok(CommandLine::General(Box::new(Args::from_arg_matches(&matches)?)))
}

/// Fails if `command` was given a flag that `allowed` does not define.
fn refuse_other_flags(command: &Command, given: &ArgMatches, allowed: &Command) -> Result<(), clap::Error> {
    let is_given = |flag: &Arg| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
    let mut refused = command.get_arguments().filter(|flag| !has_flag(allowed, flag) && is_given(flag));
    let Some(name) = refused.find_map(Arg::get_long) else { return Ok(()) };
    Err(command.clone().error(ErrorKind::UnknownArgument, format!("unexpected argument '--{name}' found")))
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
            let first =
                shorts.find(|short| flags().any(|it| it.get_short() == Some(short) && takes_value(it)));
            first.is_some_and(|index| index + 1 == shorts.len())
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

    fn parse_line(line: &str) -> Result<CommandLine, UsageError> {
        parse(line.split(' ').map(OsString::from).collect())
    }

    fn repair(line: &str) -> (RepairCommand, Box<RepairArgs>) {
        match parse_line(line) {
            Ok(CommandLine::Repair(command, args)) => (command, args),
            Ok(CommandLine::General(_)) => unreachable!("`{line}` is not read as a repair command"),
            Err(error) => unreachable!("`{line}`: {}", error.cause),
        }
    }

    fn error(line: &str) -> UsageError {
        parse_line(line).err().unwrap_or_else(|| unreachable!("`{line}` is accepted"))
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
            let (found, args) = repair(line);
            assert_eq!((found, args.input.join(" ").as_str()), (command, input), "{line}");
        }
    }

    #[test]
    fn repair_flags_count_in_any_position_and_the_last_one_wins() {
        for program in ["visor", "revisor"] {
            for name in ["review", "debug", "fix"] {
                let line = format!("{program} --model a --timeout 5 -y {name} --dry-run a/b#1 --model b -v");
                let (_, args) = repair(&line);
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
            assert!(matches!(parse_line(line), Ok(CommandLine::General(_))), "{line}");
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
            let error = error(line);
            assert!(error.cause.to_string().contains(cause), "{line}: {}", error.cause);
            let summary = error.repair.map(|summary| (summary.command, summary.json));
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
            let error = error(line);
            assert!(error.cause.use_stderr() && error.repair.is_none(), "{line}");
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
            let shown = error(line).cause;
            assert!(!shown.use_stderr() && shown.to_string().contains(text), "{line}: {shown}");
        }
    }
}
