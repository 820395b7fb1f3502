//! The subcommands, each with its flags.

pub mod completions;
pub mod config;
pub mod init;
pub mod migrate;
pub mod node;
pub mod plan;
pub mod runs;
pub mod serve;
pub mod test;
pub mod validate;
