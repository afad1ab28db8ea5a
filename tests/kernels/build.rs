//! With the feature `ptx`, compiles this same crate, without that feature, to PTX.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "ptx")]
    {
        use gridsync_build::Builder;
        Builder::new(".")
            .exact_features(["default"])
            .host_only(["ptx"])
            .architectures([75, 80, 90])
            .allow_local_memory()
            .build();
        Builder::new("arithmetic").allow_local_memory().build();
        Builder::new("bare").allow_local_memory().build();

        println!("cargo::rerun-if-env-changed=GRIDSYNC_PROBE");
        let probed = std::env::var("GRIDSYNC_PROBE").unwrap_or("none".into());
        // SAFETY: the threads of the builds above have ended.
        unsafe { std::env::set_var("GRIDSYNC_ARCHITECTURES", probed) };
        Builder::new("probe").allow_local_memory().build();
    }
}
