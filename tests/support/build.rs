//! Compiles the test kernels to PTX.

fn main() {
    gridsync_build::Builder::new("../kernels").architectures([75, 80, 90]).build();
}
