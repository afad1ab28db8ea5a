//! The registry's `cuda_std` on rustc's back end.

use gridsync_build::Builder;
use std::{env, path::Path, process::Command};

/// One test, as a builder reads the process's variables.
#[test]
#[cfg_attr(not(feature = "cuda_std"), ignore = "needs the feature `cuda_std`")]
fn what_is_supported_assembles_and_the_rest_is_named() {
    let host = Command::new("rustc").args(["--print", "host-tuple"]).output().unwrap().stdout;
    // SAFETY: there is one test in the process, and it has started no thread.
    unsafe {
        env::set_var("HOST", String::from_utf8(host).unwrap().trim());
        env::set_var("OUT_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cuda_std"));
        env::set_var("GRIDSYNC_ARCHITECTURES", "90");
    }
    let builder = Builder::new("tests/cuda_std").own_panic_handler().allow_local_memory();
    let build = |feature| builder.clone().exact_features([feature]).try_build();

    let file = build("default").unwrap_or_else(|error| panic!("{error}")).remove(0);
    let ptx = std::fs::read_to_string(&file).unwrap();
    // Each slice is two parameters.
    assert!(ptx.contains("wide_param_4") && !ptx.contains("wide_param_5"));
    for text in ["ld.const", "dyn_shared[]", "st.shared", "membar.gl", "ex2.approx"] {
        assert!(ptx.contains(text), "no `{text}` in {}", file.display());
    }
    let ptxas = Path::new(&env::var_os("CUDA_LIBRARY_PATH").unwrap()).join("bin/ptxas");
    let assembled = Command::new(ptxas).args(["-arch=sm_90", "-o=/dev/null"]).arg(file).status();
    assert!(assembled.unwrap().success());

    for (feature, cause) in [
        ("atomic", "unsupported_on_rustcs_back_end"),
        ("pointer", "`is_in_address_space`"),
        ("local", "address space `local`"),
        ("alias", "write the type of `row` as `&[T]`"),
    ] {
        let message = build(feature).expect_err(feature).to_string();
        assert!(message.contains(cause), "{message}");
    }
}
