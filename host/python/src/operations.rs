//! The shipped operations on arrays.

use crate::{
    kit::Kit,
    lanes::{self, Run},
    place::{self, Place, blocking, failure},
    waiting::{Outcome, detached},
};
use gridsync::{bf16, f16};
use gridsync_bridge::Failure;
use gridsync_device::Pod;
use gridsync_launch::{Call, RawBuffer, foreign::Context};
use pyo3::prelude::*;

/// Runs the operation `name` from the `len` elements at `x` to those at `y`. `number` is the iterations of
/// `rescale`, or the width of `softmax` and `row_cumsum`.
#[pyfunction]
#[allow(clippy::too_many_arguments, reason = "an object for them would take time to make")]
pub(crate) fn operate(
    py: Python<'_>,
    name: &str,
    dtype: &str,
    x: u64,
    y: u64,
    len: usize,
    number: u64,
    place: Place,
    free: u32,
    wait: bool,
) -> PyResult<()> {
    let job = match name {
        "cumsum" => Job { name: "row_cumsum", dtype, x, y, len, number: len as u64, free },
        _ => Job { name, dtype, x, y, len, number, free },
    };
    let make = |kit: &mut Kit, run: Run<'_>| job.make(kit, run);
    detached(py, |signals| match place {
        // SAFETY: the module's contract.
        (Some(card), stream) => unsafe {
            lanes::launch(Context::enter(card)?.stream(stream as _)?, wait, signals, make)
        },
        (None, seed) => {
            let device = place::simulator(seed)?;
            blocking(&device, signals, || {
                make(&mut Kit::new(device.clone()), &mut |call| call.run())
            })
        }
    })
}

#[derive(Clone, Copy)]
struct Job<'a> {
    name: &'a str,
    dtype: &'a str,
    x: u64,
    y: u64,
    len: usize,
    number: u64,
    free: u32,
}

impl Job<'_> {
    fn make(&self, kit: &mut Kit, run: Run<'_>) -> Outcome {
        let Self { name, dtype, number, .. } = *self;
        let ops = kit.ops(self.free).map_err(failure)?;
        macro_rules! table {
            ($($name:literal: $($dtype:literal $type:ty),+ => |$x:ident, $y:ident| $run:expr;)*) => {
                match (name, dtype) {
                    $(($name, dtype) if [$($dtype),+].contains(&dtype) => {
                        table!(@types [$($dtype $type),+] $x $y $run)
                    })*
                    _ => return Err(Failure::new("TypeError", format!("`{name}` does not take {dtype}"))),
                }
            };
            (@types [$($dtype:literal $type:ty),+] $x:ident $y:ident $run:expr) => {
                match dtype {
                    $($dtype => {
                        let (x, mut y) = self.buffers::<$type>();
                        let ($x, $y) = (&x, &mut y);
                        $run
                    })+
                    _ => unreachable!("the type is one of these"),
                }
            };
        }
        let mut go = |call: gridsync::Result<Call<'_>>| Ok(run(call?)?);
        let outcome: gridsync::Result<()> = table! {
            "center": "float32" f32, "float64" f64, "float16" f16, "bfloat16" bf16
                => |x, y| go(ops.center_call(x, y));
            "softmax": "float32" f32, "float64" f64, "float16" f16, "bfloat16" bf16
                => |x, y| go(ops.softmax_call(x, y, number as usize));
            "rescale": "float32" f32, "float64" f64 => |x, y| go(ops.rescale_call(x, y, number));
            "normalize": "float32" f32, "float64" f64, "float16" f16, "bfloat16" bf16
                => |x, y| go(ops.normalize_call(x, y));
            "row_cumsum": "float32" f32, "float64" f64, "float16" f16, "bfloat16" bf16, "int64" i64, "uint64" i64 => |x, y| {
                let mut totals = None;
                let (totals, kit) = (&mut totals, &mut *kit);
                go(ops.cumsum_call_in(x, y, number as usize, move |len| Ok(totals.insert(kit.scratch(len)?))))
            };
        };
        outcome.map_err(failure)
    }

    fn buffers<T: Pod>(&self) -> (RawBuffer<T>, RawBuffer<T>) {
        // SAFETY: the module's contract.
        unsafe { (RawBuffer::new(self.x, self.len), RawBuffer::new(self.y, self.len)) }
    }
}
