//! The package that `gridsync.load` generates around a kernel crate.

use gridsync_build::Wrapper;
use pyo3::{exceptions::PyOSError, prelude::*};
use std::path::PathBuf;

/// Writes the manifest and lock file of a shared library in `folder`. `tables` are its dependencies and profiles, in JSON.
#[pyfunction]
pub(crate) fn write_wrapper(
    folder: PathBuf,
    name: &str,
    workspace: PathBuf,
    tables: &str,
) -> PyResult<()> {
    let tables = serde_json::from_str(tables).expect("the package writes JSON");
    let wrapper = Wrapper { name, crate_type: "cdylib", workspace: &workspace, tables };
    wrapper.write(&folder).map_err(|error| PyOSError::new_err(error.to_string()))
}
