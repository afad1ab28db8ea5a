//! Tells the program which source its kernels must be compiled from. `ptx/` compiles them.

#[path = "src/sources.rs"]
mod sources;

fn main() -> std::io::Result<()> {
    sources::FOLDERS.iter().for_each(|folder| println!("cargo::rerun-if-changed={folder}"));
    println!("cargo::rustc-env=DECODE_SOURCES={}", sources::digest()?);
    Ok(())
}
