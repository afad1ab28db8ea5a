//! Compiles the kernel for the form in `DECODE_FORM`, into the file in `DECODE_PTX`.

use std::{env, fs, process::exit};

fn main() {
    println!("cargo::rerun-if-env-changed=DECODE_PTX");
    let Some(path) = env::var_os("DECODE_PTX") else { return };
    // The pipeline needs sm_90, and later cards run the same PTX. Nobody would see a warning of spills.
    let builder =
        gridsync_build::Builder::new("../kernels").architectures([90]).allow_local_memory();
    let files = builder.try_build().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        exit(1)
    });
    fs::copy(&files[0], path).expect("the decoder has made this file");
}
