//! Compiles the shipped kernels to PTX.

fn main() {
    gridsync_build::Builder::new(gridsync_kernels::SOURCE).architectures([75, 80, 90]).build();
}
