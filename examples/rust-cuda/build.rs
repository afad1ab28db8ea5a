//! Compiles the kernels to `kernels.ptx`, with either compiler.

use std::{env, error::Error, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let ptx = Path::new(&env::var("OUT_DIR")?).join("kernels.ptx");

    #[cfg(feature = "rust-cuda")]
    cuda_builder::CudaBuilder::new("kernels")
        .arch(cuda_builder::NvvmArch::Compute75)
        .copy_to(ptx)
        .build()
        .map_err(|error| error.to_string())?;

    #[cfg(not(feature = "rust-cuda"))]
    {
        let builder =
            gridsync_build::Builder::new("kernels").architectures([75]).allow_local_memory();
        let files = builder.try_build().map_err(|error| error.to_string())?;
        std::fs::write(ptx, files.first().map_or(Ok(Vec::new()), std::fs::read)?)?;
    }
    Ok(())
}
