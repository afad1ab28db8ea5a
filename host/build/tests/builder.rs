//! The builder, called as a build script calls it.

use gridsync_build::{Builder, Error};
use std::{env, process::Command};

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
    let ptx = std::fs::read_to_string(&build(90).unwrap()[0]).unwrap();
    assert!(ptx.contains(".entry counts("));
}
