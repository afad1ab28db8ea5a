//! The project's own `CudaBuilder` call, with no flag of gridsync's.

fn main() {
    let ptx = std::path::Path::new(&std::env::var_os("OUT_DIR").unwrap()).join("kernels.ptx");
    #[cfg(feature = "compile-kernels")]
    cuda_builder::CudaBuilder::new("kernels")
        .arch(cuda_builder::NvvmArch::Compute75)
        .copy_to(ptx)
        .build()
        .unwrap();
    #[cfg(not(feature = "compile-kernels"))]
    std::fs::write(ptx, "").unwrap();
}
