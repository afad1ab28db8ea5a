//! One program for all tests, as linking takes longer than running them.

mod compiled;
mod files;
#[cfg(all(feature = "hub", feature = "text"))]
mod hub;
mod kernel;
mod reference;
#[cfg(feature = "text")]
mod text;

/// The whole message of an error, with its causes.
fn refusal<T>(result: anyhow::Result<T>) -> String {
    format!("{:#}", result.err().expect("it is refused"))
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{message:?} does not say {part:?}");
    }
}
