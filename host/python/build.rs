//! Compiles the C interface for kernels in other languages, and lists its files for `src/foreign.rs`.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let builder = gridsync_build::Builder::new(gridsync_foreign::SOURCE).allow_local_memory();
    let mut list = String::new();
    for ptx in builder.try_build().map_err(|error| error.to_string())? {
        for file in [ptx.with_extension("bc"), ptx].iter().filter(|file| file.exists()) {
            let name = file.file_name().unwrap_or_default();
            writeln!(list, "({name:?}, include_bytes!({file:?})),")?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("foreign.rs"), format!("&[{list}]"))?)
}
