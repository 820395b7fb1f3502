//! The binary as a GitHub Action, judged by what a person sees on GitHub afterwards.

mod assistants;
mod commands;
mod events;
mod faults;
mod forks;
pub mod identity;
mod inputs;
pub mod job;
mod large;
mod publishing;
mod reruns;
mod review;
pub mod reviewed;
mod setup;
pub mod site;
mod thread_steps;
mod tools;
mod untrusted;
mod workflows;
