//! Compiles the shipped kernels to PTX.

fn main() {
    let kernels = gridsync_build::Builder::new(gridsync_kernels::SOURCE);
    kernels.exact_features(["entries"]).architectures([75, 80, 90]).allow_local_memory().build();
}
