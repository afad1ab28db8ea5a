//! The short way for PyTorch's tensors, as the host's time matters most to small ones. DLPack's table of C functions
//! describes a tensor in less time than one of its attributes takes.

use crate::operations::operate;
use dlpark::{
    TensorRef,
    ffi::{DLDataTypeCode, DLDeviceType},
    python::consumer::exchange::ExchangeApi,
};
use pyo3::{intern, prelude::*, sync::PyOnceLock, types::PyTuple};
use std::ops::Range;

/// A tensor on a card that is not empty, and whose memory holds just its elements, in order.
struct Plain {
    bytes: Range<u64>,
    dtype: &'static str,
    shape: Vec<i64>,
    len: usize,
    card: u32,
    stream: u64,
}

impl Plain {
    fn of(api: &ExchangeApi, tensor: &Bound<'_, PyAny>) -> Option<Self> {
        let described = api.with_tensor_view_no_sync(tensor.as_borrowed(), |raw, stream| {
            // SAFETY: its library has just described it.
            let tensor = unsafe { TensorRef::from_raw(raw) }.ok()?;
            let dtype = match (raw.dtype.code, raw.dtype.bits, raw.dtype.lanes) {
                (DLDataTypeCode::FLOAT, 16, 1) => "float16",
                (DLDataTypeCode::FLOAT, 32, 1) => "float32",
                (DLDataTypeCode::FLOAT, 64, 1) => "float64",
                (DLDataTypeCode::BFLOAT, 16, 1) => "bfloat16",
                (DLDataTypeCode::INT, 64, 1) => "int64",
                _ => return None,
            };
            let (start, len) = (raw.data as u64 + raw.byte_offset, tensor.num_elements());
            let is_there = raw.device.device_type == DLDeviceType::CUDA && start != 0 && len > 0;
            (is_there && tensor.is_compact().ok()?).then(|| Self {
                bytes: start..start + tensor.num_bytes() as u64,
                dtype,
                shape: tensor.shape().into(),
                len,
                card: raw.device.device_id as u32,
                stream: stream as u64,
            })
        });
        // It refuses one that is sparse or nested, or has no memory. The general way says why.
        described.ok()?
    }

    /// A new tensor like `x`, which this describes. The allocator behind `torch.compile` takes half the time of `empty_like`,
    /// but serves only the current card, and PyTorch does not promise to keep it.
    fn empty_like<'py>(&self, x: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        static QUICK: PyOnceLock<PyResult<[Py<PyAny>; 2]>> = PyOnceLock::new();
        let py = x.py();
        let found = QUICK.get_or_init(py, || {
            let core = py.import("torch._C")?;
            let make =
                core.getattr("_dynamo")?.getattr("guards")?.getattr("_empty_strided_cuda")?;
            Ok([core.getattr("_cuda_getDevice")?, make].map(Bound::unbind))
        });
        let quickly = match found {
            Ok([current, make]) if current.bind(py).call0()?.eq(self.card)? => make,
            _ => return py.import("torch")?.call_method1("empty_like", (x,)),
        };
        let strides =
            (0..self.shape.len()).map(|axis| self.shape[axis + 1..].iter().product::<i64>());
        let (shape, strides) = (PyTuple::new(py, &self.shape)?, PyTuple::new(py, strides)?);
        quickly.bind(py).call1((shape, strides, x.getattr(intern!(py, "dtype"))?))
    }

    fn can_take_result_of(&self, x: &Self) -> bool {
        let apart = self.bytes.end <= x.bytes.start || x.bytes.end <= self.bytes.start;
        apart && (self.dtype, &self.shape, self.card) == (x.dtype, &x.shape, x.card)
    }
}

/// Queues the operation `name`, which takes no iterations, from `x` to `out`, or else to a new tensor. It
/// gives that tensor, or None if they need the general way.
#[pyfunction]
pub(crate) fn operate_on_tensors<'py>(
    name: &str,
    x: &Bound<'py, PyAny>,
    out: Option<Bound<'py, PyAny>>,
    free: u32,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Some(api) = ExchangeApi::from_object(x.as_borrowed())? else { return Ok(None) };
    let takes = |x: &Plain| x.dtype != "int64" || name.ends_with("cumsum");
    let Some(source) = Plain::of(&api, x).filter(takes) else { return Ok(None) };
    let y = out.map_or_else(|| source.empty_like(x), Ok)?;
    let Some(target) = Plain::of(&api, &y).filter(|it| it.can_take_result_of(&source)) else {
        return Ok(None);
    };
    let Plain { bytes, dtype, shape, len, card, stream } = source;
    let (width, place) = (shape.last().map_or(1, |&width| width as u64), (Some(card), stream));
    operate(x.py(), name, dtype, bytes.start, target.bytes.start, len, width, place, free, false)?;
    Ok(Some(y))
}
