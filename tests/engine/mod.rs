//! How a run is planned and carried out, whatever the types of its steps.

mod composition;
mod conditions;
mod conformance;
mod for_each;
mod local_change;
mod memory_files;
mod workspace;
