fn main() {
    // The pipeline needs sm_90. Later cards run the same PTX.
    gridsync_build::Builder::new("kernels").architectures([90]).build();
}
