//! The command line: its flags, its output, and the subcommands that have no folder of their own.

mod completions;
mod doctor;
mod fix_flag;
mod flags;
mod hooks;
mod init;
mod irregular_input;
mod narrowing;
mod output_formats;
mod plan;
mod secrets;
mod sign_in;
mod staged;
mod telemetry;
mod test_runner;
