//! With the feature `ptx`, compiles this same crate, without that feature, to PTX.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "ptx")]
    gridsync_build::Builder::new(".").exact_features(["default"]).host_only(["ptx"]).build();
}
