//! The builder, called as a build script calls it.

use gridsync_build::{Builder, Error};
use std::{env, fs, path::Path, process::Command};

#[test]
fn errors_name_their_cause() {
    let about = Command::new("rustc").args(["--print", "host-tuple"]).output().unwrap();
    // SAFETY: this is the only test in the process, and it has started no thread.
    unsafe {
        env::set_var("HOST", String::from_utf8(about.stdout).unwrap().trim());
        env::set_var("OUT_DIR", env!("CARGO_TARGET_TMPDIR"));
        env::remove_var("GRIDSYNC_ARCHITECTURES");
    }
    let build =
        |architecture| Builder::new("tests/too-new").architectures([architecture]).try_build();

    assert!(matches!(build(70), Err(Error::OldArchitecture(70))));
    assert!(
        Builder::new("absent").try_build().unwrap_err().to_string().contains("absent/Cargo.toml")
    );
    for (architecture, words) in
        [(75, "an mbarrier needs sm_80"), (80, "an arrival with a count needs sm_90")]
    {
        let message = build(architecture).unwrap_err().to_string();
        assert!(
            message.starts_with("`too-new` does not compile") && message.contains(words),
            "{message}"
        );
    }
    let ptx = fs::read_to_string(&build(90).unwrap()[0]).unwrap();
    assert!(ptx.contains(".entry counts("));

    assert_eq!(complaints_on_including("too-new"), "");
    let message = complaints_on_including("too_new");
    assert!(message.contains("that build.rs compiles: `too-new`"), "{message}");
}

/// What rustc says of `include_ptx!(name)`. The macro's file is compiled alone, which spares building
/// its crate.
fn complaints_on_including(name: &str) -> String {
    let out = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let launch = Path::new(env!("CARGO_MANIFEST_DIR")).join("../launch/src/ptx.rs");
    let source = format!(
        "#[path = {launch:?}] mod ptx; pub use ptx::Ptx; pub static PTX: Ptx = include_ptx!({name:?});"
    );
    fs::write(out.join("user.rs"), source).unwrap();
    let flags = ["--edition=2024", "--crate-type=lib", "--emit=metadata", "-Adead_code"];
    let rustc = Command::new("rustc")
        .args(flags)
        .arg(out.join("user.rs"))
        .arg("--out-dir")
        .arg(out)
        .output();
    String::from_utf8(rustc.unwrap().stderr).unwrap()
}
