//! The tools that models and scripts call.
