//! DLPack's capsules, in which array libraries lend each other memory.

use crate::memory::Memory;
use dlpark::{
    DlpackFlags,
    ffi::{DLDataType, DLDataTypeCode, DLDevice, DLManagedTensor},
    metadata::Dynamic,
    python::{ImportedDlpack, from_dlpack},
};
use pyo3::{exceptions::PyBufferError, prelude::*};

/// Another library's array, whose memory lasts as long as this does.
#[pyclass(frozen, module = "gridsync._native")]
pub(crate) struct Loan {
    _tensor: ImportedDlpack,
}

/// The address, the type's code, bits and lanes, the shape, the strides in elements, and whether writes reach the array.
type Layout = (u64, (u8, u8, u16), Vec<i64>, Option<Vec<i64>>, bool);

fn refused(error: impl ToString) -> PyErr {
    PyBufferError::new_err(error.to_string())
}

/// Takes the array out of a capsule.
#[pyfunction]
pub(crate) fn read_dlpack(capsule: &Bound<'_, PyAny>) -> PyResult<(Loan, Layout)> {
    let imported = from_dlpack(capsule.as_borrowed(), None, None).map_err(refused)?;
    let tensor = imported.validate().map_err(refused)?;
    let DLDataType { code, bits, lanes } = tensor.dtype();
    let layout = (
        tensor.data_ptr() as u64 + tensor.byte_offset(),
        (code.0, bits, lanes),
        tensor.shape().to_vec(),
        tensor.strides().map(<[i64]>::to_vec),
        !imported.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED),
    );
    Ok((Loan { _tensor: imported }, layout))
}

/// A capsule that lends `memory` as a contiguous array. It is of the kind with no version, which every library reads.
#[pyfunction]
pub(crate) fn export_dlpack(
    memory: &Memory,
    shape: Vec<i64>,
    code: u8,
    bits: u8,
) -> PyResult<dlpark::Managed<DLManagedTensor>> {
    let mut tensor =
        Dynamic::compact(shape).prepare_as().map_err(refused)?.initialize(memory.0.clone());
    tensor
        .set_data(memory.0.address as _)
        .set_device(memory.0.card.map_or(DLDevice::CPU, |card| DLDevice::cuda(card as i32)))
        .set_dtype(DLDataType { code: DLDataTypeCode(code), bits, lanes: 1 });
    // SAFETY: the tensor keeps the allocation, and by the module's contract that holds such an array.
    Ok(unsafe { tensor.finish() })
}
