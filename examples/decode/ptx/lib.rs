//! This package is its build script, which the decoder has cargo run when it lacks a kernel.
