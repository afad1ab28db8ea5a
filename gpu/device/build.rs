//! Reads from the compiler's flags which instructions the crate may use.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(gpu, sm_80, sm_90, std_methods)");
    // These two come from `gridsync-build`.
    println!("cargo::rustc-check-cfg=cfg(gridsync_aligned_barriers, gridsync_panic_handler)");
    if env::var("CARGO_CFG_TARGET_ARCH").as_deref() != Ok("nvptx64") {
        // The simulator serves every instruction.
        println!("cargo::rustc-cfg=sm_80\ncargo::rustc-cfg=sm_90");
        return;
    }
    println!("cargo::rustc-cfg=gpu");

    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let (builtin, rust_cuda) = ("target-cpu=sm_", "-arch=compute_");
    let architecture =
        number_after(&flags, builtin).or(number_after(&flags, rust_cuda)).unwrap_or(75);
    // rust-cuda's compiler may be too old for them, and its `cuda_std::GpuFloat` has the same names.
    if !flags.contains(rust_cuda) {
        println!("cargo::rustc-cfg=std_methods");
    }
    for level in [80, 90] {
        if architecture >= level {
            println!("cargo::rustc-cfg=sm_{level}");
        }
    }
}

fn number_after(text: &str, prefix: &str) -> Option<u32> {
    let (_, rest) = text.rsplit_once(prefix)?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
