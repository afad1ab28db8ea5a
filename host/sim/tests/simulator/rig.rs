//! What the tests share.

use gridsync_device::Kernel;
use gridsync_launch::{Device, Error, Finding, Launcher, Ptx, Result};
use gridsync_sim::Simulator;
use std::{fs, panic::Location, path::Path};

pub fn seeded(seed: u64) -> Device {
    Simulator::new().seed(seed).device().unwrap()
}

/// A device for each kind of schedule with each rate of stale loads.
pub fn every_kind() -> impl Iterator<Item = Device> {
    (0..16).map(seeded)
}

pub fn load<P>(device: &Device, kernel: Kernel<P>) -> Launcher<P> {
    device.load(&Ptx::NONE).unwrap().kernel(kernel).unwrap()
}

#[track_caller]
pub fn finding(outcome: Result<()>) -> Finding {
    match outcome {
        Err(Error::Simulation(finding)) => *finding,
        other => panic!("expected a finding, not {other:?}"),
    }
}

/// The finding has these words, and names just the lines of the caller's file with these marks.
#[track_caller]
pub fn assert_says(finding: &Finding, words: &str, marks: &[&str]) {
    assert!(finding.report.contains(words), "{finding}");
    let file = Path::new(Location::caller().file()).file_name().unwrap();
    let source = fs::read_to_string(Path::new("tests/simulator").join(file)).unwrap();
    let mark = |line: u32| source.lines().nth(line as usize - 1)?.rsplit_once("// @");
    let mut found: Vec<_> = finding.lines.iter().map(|at| mark(at.line).unzip().1).collect();
    let mut expected: Vec<_> = marks.iter().copied().map(Some).collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected, "{finding}");
    assert!(finding.lines.iter().all(|at| finding.report.contains(&at.to_string())), "{finding}");
}
