//! The build says what a kernel keeps in local memory.

use gridsync_build::Builder;
use std::{env, path::Path, process::Command};

/// A builder's warnings go to standard output, so the test runs itself again to read them.
#[test]
fn an_array_and_a_spill_are_named_with_their_lines() {
    if env::var_os("OUT_DIR").is_some() {
        return Builder::new("tests/local").build();
    }
    let host = Command::new("rustc").args(["--print", "host-tuple"]).output().unwrap().stdout;
    let output = Command::new(env::current_exe().unwrap())
        .arg("--nocapture")
        .env("HOST", String::from_utf8(host).unwrap().trim())
        .env("OUT_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("local"))
        .env("GRIDSYNC_ARCHITECTURES", "90")
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let warnings: Vec<_> =
        text.lines().filter_map(|line| line.split_once("cargo::warning=")).map(|it| it.1).collect();
    let line = |mark| {
        1 + include_str!("local/lib.rs").lines().position(|line| line.ends_with(mark)).unwrap()
    };
    let expected = [
        format!("lib.rs:{}: `counts` keeps an array in local memory", line("@array")),
        format!("lib.rs:{}: `crowded` spills", line("@spill")),
    ];
    assert!(output.status.success() && warnings.len() == 2, "{text}");
    assert!(
        warnings.iter().zip(&expected).all(|(warning, start)| warning.contains(start)),
        "{warnings:?}"
    );
}
