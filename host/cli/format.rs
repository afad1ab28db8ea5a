//! The formats in which an array is written.

use crate::npy::{self, Layout};
use anyhow::{Result, bail, ensure};
use npyz::{AutoSerialize, DType, Order, TypeChar};
use std::{
    ffi::OsStr,
    fmt::Debug,
    io::{self, Write},
};

/// An element of an output. In text it has the fewest digits that read back as the same value.
pub trait Number: AutoSerialize + Copy + Debug {}
impl<T: AutoSerialize + Copy + Debug> Number for T {}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npy,
    Market,
    /// A line for each row, with this between its elements.
    Table(char),
}

impl Format {
    /// The one that a file's name says.
    pub fn of(extension: Option<&OsStr>) -> Result<Self> {
        Ok(match &*extension.unwrap_or_default().to_string_lossy().to_ascii_lowercase() {
            "" | "npy" => Self::Npy,
            "mtx" => Self::Market,
            "csv" => Self::Table(','),
            "tsv" => Self::Table('\t'),
            "txt" => Self::Table(' '),
            other => bail!(
                "`.{other}` is not a format that gridsync writes. End the name in .npy, .mtx, .csv, .tsv \
                 or .txt, or redirect `-o -` for .npy under another name"
            ),
        })
    }

    /// Fails if it cannot hold an array of this shape.
    pub fn check(self, shape: &[u64]) -> Result<()> {
        ensure!(
            self == Self::Npy || shape.len() <= 2,
            "the result has the shape {shape:?}, and only .npy holds more than two axes"
        );
        Ok(())
    }

    /// Writes an array whose shape has been checked. In text, a vector is a column.
    pub fn write<T: Number>(
        self,
        to: &mut dyn Write,
        layout: &Layout,
        values: &[T],
    ) -> io::Result<()> {
        let [rows, columns] = [0, 1].map(|axis| layout.shape.get(axis).map_or(1, |&n| n as usize));
        let at = |row: usize, column: usize| match layout.order {
            Order::C => values[row * columns + column],
            Order::Fortran => values[column * rows + row],
        };
        match self {
            Self::Npy => npy::write(to, layout, values),
            Self::Market => {
                writeln!(
                    to,
                    "%%MatrixMarket matrix array {} general\n{rows} {columns}",
                    field::<T>()
                )?;
                (0..values.len()).try_for_each(|i| writeln!(to, "{:?}", at(i % rows, i / rows)))
            }
            Self::Table(between) => (0..values.len()).try_for_each(|i| {
                let after = if (i + 1) % columns == 0 { '\n' } else { between };
                write!(to, "{:?}{after}", at(i / columns, i % columns))
            }),
        }
    }
}

/// Matrix Market's word for the type.
fn field<T: Number>() -> &'static str {
    match T::default_dtype() {
        DType::Plain(kind) if kind.type_char() == TypeChar::Int => "integer",
        DType::Plain(kind) if kind.type_char() == TypeChar::Uint => "unsigned-integer",
        _ => "real",
    }
}
