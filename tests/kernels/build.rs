//! With the feature `ptx`, compiles this same crate, without that feature, to PTX.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "ptx")]
    gridsync_build::Builder::new(".").architectures([75, 80, 90]).build();
}
