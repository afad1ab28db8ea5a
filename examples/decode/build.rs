fn main() {
    // The pipeline needs sm_90. Later cards run the same PTX. `decode_any` is known to spill.
    gridsync_build::Builder::new("kernels").architectures([90]).allow_local_memory().build();
}
