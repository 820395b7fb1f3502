//! The command line: its flags, its output, and the subcommands that have no folder of their own.

mod completions;
mod fix_flag;
mod flags;
mod init;
mod irregular_input;
mod output_formats;
mod plan;
mod secrets;
mod telemetry;
mod test_runner;
