//! Reads from the compiler's flags which instructions the crate may use.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(gpu, sm_80, sm_90, aligned_barriers)");
    if env::var("CARGO_CFG_TARGET_ARCH").as_deref() != Ok("nvptx64") {
        // The simulator serves every instruction.
        println!("cargo::rustc-cfg=sm_80\ncargo::rustc-cfg=sm_90");
        return;
    }
    println!("cargo::rustc-cfg=gpu");

    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let architecture = number_after(&flags, "target-cpu=sm_").unwrap_or(75);
    for level in [80, 90] {
        if architecture >= level {
            println!("cargo::rustc-cfg=sm_{level}");
        }
    }
    // Jump threading copies a barrier into both sides of a divergent branch, which is undefined
    // behaviour for the aligned form. The faster aligned form is used only where that pass is off.
    if flags.contains("mir-enable-passes=-JumpThreading") {
        println!("cargo::rustc-cfg=aligned_barriers");
    }
}

fn number_after(text: &str, prefix: &str) -> Option<u32> {
    let (_, rest) = text.rsplit_once(prefix)?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
