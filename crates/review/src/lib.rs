//! Reviews a change with a model: plan, ask, anchor, verify.
