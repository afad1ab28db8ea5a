//! Takes apart the outcome of a launch that must fail.

use gridsync::launch::{Error, Finding, FindingKind, Panic, Result, Timeout};
use std::fmt::{Debug, Display};

#[track_caller]
pub fn finding(outcome: Result<impl Debug>) -> Finding {
    match outcome {
        Err(Error::Simulation(finding)) => *finding,
        other => panic!("expected a finding, not {other:?}"),
    }
}

#[track_caller]
pub fn timeout(outcome: Result<impl Debug>) -> Timeout {
    match outcome {
        Err(Error::Timeout(timeout)) => *timeout,
        other => panic!("expected a timeout, not {other:?}"),
    }
}

#[track_caller]
pub fn panic_of(outcome: Result<impl Debug>) -> Panic {
    match outcome {
        Err(Error::Panic(panic)) => *panic,
        other => panic!("expected a panic, not {other:?}"),
    }
}

#[track_caller]
pub fn assert_panics(outcome: Result<impl Debug>, words: &str) {
    assert_says(panic_of(outcome).message, &[words]);
}

#[track_caller]
pub fn assert_races(outcome: Result<impl Debug>) {
    let found = finding(outcome);
    assert_eq!(found.kind, FindingKind::Race, "{found}");
}

/// The text has every one of these parts.
#[track_caller]
pub fn assert_says(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}
