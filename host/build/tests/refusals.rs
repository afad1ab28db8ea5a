//! Kernels that would compile to something other than they say.

use gridsync_build::Builder;
use std::{env, path::Path, process::Command};

/// One test, as a builder reads the process's variables.
#[test]
fn what_the_card_would_get_wrong_does_not_build() {
    let host = Command::new("rustc").args(["--print", "host-tuple"]).output().unwrap().stdout;
    // SAFETY: there is one test in the process, and it has started no thread.
    unsafe {
        env::set_var("HOST", String::from_utf8(host).unwrap().trim());
        env::set_var("OUT_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("refusals"));
        env::set_var("GRIDSYNC_ARCHITECTURES", "90");
    }
    let build = |feature| Builder::new("tests/refused").exact_features([feature]).try_build();
    build("default").unwrap();
    for (feature, cause) in [
        (
            "add",
            "`entry` has a read-modify-write of `core::sync::atomic` with the ordering `Release`",
        ),
        ("load", "`entry` has a load of `core::sync::atomic` with the ordering `Acquire`"),
        ("barrier", "`bar.sync` in an `asm!`"),
        ("halves", "frem half"),
    ] {
        let message = build(feature).expect_err(feature).to_string();
        assert!(message.contains(cause), "{message}");
    }
}
