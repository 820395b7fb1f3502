//! What a release ships besides the binary: the npm package and the install scripts.

mod node;
mod release;
