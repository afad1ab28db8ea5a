fn main() {
    gridsync_build::Builder::new("kernels").build();
}
