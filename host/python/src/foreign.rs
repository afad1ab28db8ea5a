//! The C interface that kernels in other languages link.

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/foreign.rs"));

/// The name and the contents of each of its files: PTX and bitcode for each architecture.
#[pyo3::pyfunction]
pub(crate) fn foreign_files() -> Vec<(&'static str, &'static [u8])> {
    FILES.to_vec()
}
