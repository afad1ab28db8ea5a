//! The CUDA C++ baselines, from the libraries that `./x bench` compiles.

use anyhow::{Context, Result, ensure};
use gridsync::sparse::Matrix;
use libloading::{Library, Symbol};
use std::path::Path;

/// The `Request` of `baselines/common.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub size: i64,
    pub blocks: u32,
    pub threads: u32,
    pub variant: u32,
    pub rounds: u32,
    /// In bad weather: the cycles by which a block is late, and whether loads stream in.
    pub late: u32,
    pub loaded: u32,
}

impl Request {
    /// For a baseline that chooses its own grid.
    pub fn of_size(size: usize, rounds: u32) -> Self {
        Self { size: size as i64, rounds, ..Self::default() }
    }

    pub fn in_grid(blocks: u32, threads: u32, rounds: u32) -> Self {
        Self { blocks, threads, rounds, ..Self::default() }
    }
}

const NO_SUCH_VARIANT: f32 = -1.0;

pub struct Baselines(Library);

impl Baselines {
    /// The library of this name.
    pub fn open(name: &str) -> Result<Self> {
        let folder = std::env::var_os("GRIDSYNC_BASELINES");
        let folder =
            folder.context("GRIDSYNC_BASELINES is not set: run `./x bench`, which builds them")?;
        // SAFETY: the project's own library, whose initialisers only register its kernels.
        Ok(Self(unsafe { Library::new(Path::new(&folder).join(format!("lib{name}.so"))) }?))
    }

    /// Gives the solver's baseline its matrix.
    pub fn set_matrix(&self, matrix: &Matrix) -> Result<()> {
        let (mut starts, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (row, column, value) in matrix.entries() {
            starts.resize(row + 1, i32::try_from(values.len())?);
            columns.push(i32::try_from(column)?);
            values.push(value);
        }
        starts.resize(matrix.rows() + 1, i32::try_from(values.len())?);
        type SetMatrix = unsafe extern "C" fn(i32, *const i32, *const i32, *const f64);
        // SAFETY: that is its signature, and the arrays are compressed rows, which it copies.
        unsafe {
            let set = self.0.get::<SetMatrix>(b"set_matrix")?;
            set(i32::try_from(matrix.rows())?, starts.as_ptr(), columns.as_ptr(), values.as_ptr());
        }
        Ok(())
    }

    /// Gives the rival of a job the addresses of its buffers, which stay alive while it runs.
    pub fn set_buffers(&self, addresses: &[u64]) -> Result<()> {
        // SAFETY: that is the variable's type, and no baseline is running.
        let buffers = unsafe { &mut **self.0.get::<*mut [u64; 8]>(b"job_buffers")? };
        buffers[..addresses.len()].copy_from_slice(addresses);
        Ok(())
    }

    /// Runs the first variant of the baseline `name`, for its result.
    pub fn run_once(&self, name: &str, request: Request) -> Result<()> {
        ensure!(self.function(name)?(request) > 0.0, "`{name}` does not suit this card");
        Ok(())
    }

    fn function(&self, name: &str) -> Result<Symbol<'_, extern "C" fn(Request) -> f32>> {
        // SAFETY: every baseline has this signature, and checks the request for itself.
        Ok(unsafe { self.0.get(name.as_bytes()) }?)
    }

    /// The fastest variant of the baseline `name`, as a function that gives microseconds a round.
    pub fn fastest(
        &self,
        name: &str,
        request: Request,
    ) -> Result<impl Fn() -> Result<f64> + use<'_>> {
        let run = self.function(name)?;
        let best_of_three = |variant| {
            [(); 3]
                .map(|()| run(Request { variant, ..request }))
                .into_iter()
                .fold(f32::MAX, f32::min)
        };
        let times = (0..).map(|variant| (variant, best_of_three(variant)));
        let suited =
            times.take_while(|&(_, time)| time != NO_SUCH_VARIANT).filter(|&(_, time)| time > 0.0);
        let (variant, _) =
            suited.min_by(|a, b| a.1.total_cmp(&b.1)).context("no variant suits this card")?;
        Ok(move || Ok(f64::from(run(Request { variant, ..request })) / f64::from(request.rounds)))
    }
}
