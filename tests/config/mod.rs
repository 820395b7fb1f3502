//! Loading a configuration, and the subcommands that check, print or migrate one.

mod merged;
mod migrate;
mod schema;
mod typescript_configs;
mod validate;
