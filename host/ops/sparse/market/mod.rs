//! Reads Matrix Market files. The readers in `sprs` and `nalgebra-sparse` take neither gzip nor a
//! header's promises into account, and do not give the line of every fault.

mod header;
mod lines;

use super::Matrix;
use header::{Header, Symmetry};
use lines::Lines;
use std::{
    collections::HashSet,
    fmt,
    fs::File,
    io::{self, Read},
    path::Path,
};

/// Why a Matrix Market file could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The system, or the gzip stream, failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The text is wrong, or describes a matrix that is not supported.
    #[error("line {line}: {problem}")]
    Format {
        /// The line, from 1.
        line: u64,
        /// What is wrong there.
        problem: String,
    },
}

/// The most that gzip expands a byte to.
const MOST_EXPANSION: u64 = 1032;

impl Matrix {
    /// Reads a Matrix Market file, plain or in gzip: `coordinate` or `array`; `real`, `integer`,
    /// `unsigned-integer` or `pattern`; `general`, `symmetric` or `skew-symmetric`. Entries in one place
    /// are summed. A file with symmetry lists an entry or its mirror image, and not both.
    pub fn read_market(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        MarketFile::open(path)?.read()
    }
}

/// A Matrix Market file of which only the header has been read, so that its size can be checked first.
///
/// ```
/// use gridsync::sparse::MarketFile;
///
/// let text = "%%MatrixMarket matrix coordinate real symmetric\n3 3 1\n2 1 0.5\n";
/// let file = MarketFile::from_stream(text.as_bytes())?;
/// assert_eq!((file.rows(), file.columns(), file.entries()), (3, 3, 1));
/// assert_eq!(file.read()?.nonzeros(), 2);
/// # Ok::<(), gridsync::sparse::ReadError>(())
/// ```
pub struct MarketFile<'a> {
    lines: Lines<'a>,
    header: Header,
}

impl<'a> MarketFile<'a> {
    /// Reads the header of a file of any form that [`Matrix::read_market`] takes.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        Self::new(file, metadata.is_file().then_some(metadata.len()))
    }

    /// As [`open`](Self::open), from a stream.
    pub fn from_stream(stream: impl Read + 'a) -> Result<Self, ReadError> {
        Self::new(stream, None)
    }

    /// `bytes` is the length of the stream, if that is known.
    fn new(stream: impl Read + 'a, bytes: Option<u64>) -> Result<Self, ReadError> {
        let mut lines = Lines::new(stream)?;
        let expansion = if lines.gzip { MOST_EXPANSION } else { 1 };
        let header = Header::read(&mut lines, bytes.map(|bytes| bytes.saturating_mul(expansion)))?;
        Ok(Self { lines, header })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.header.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.header.columns
    }

    /// How many entries the file lists. Zeros and repeats count, and those that symmetry implies do not.
    pub fn entries(&self) -> u64 {
        self.header.entries as u64
    }

    /// Reads the entries.
    pub fn read(self) -> Result<Matrix, ReadError> {
        self.header.check_memory().map_err(|problem| self.lines.error(problem))?;
        parse(self.lines, &self.header)
    }
}

impl fmt::Debug for MarketFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MarketFile").field("header", &self.header).finish_non_exhaustive()
    }
}

fn parse(mut lines: Lines<'_>, header: &Header) -> Result<Matrix, ReadError> {
    let (mut entries, mut found, mut places) = (Vec::new(), 0, header.dense_places());
    let mut keep = |(row, column): (usize, usize), value: f64| -> Result<(), String> {
        found += 1;
        if found > header.entries {
            return Err(format!("there are more entries than the {} promised", header.entries));
        }
        if row == column && header.symmetry == Symmetry::Skew && value != 0.0 {
            return Err("a skew-symmetric matrix has zeros on its diagonal".into());
        }
        entries.extend((value != 0.0).then_some((row, column, value)));
        Ok(())
    };
    while let Some(line) = lines.next_data()? {
        let kept = if header.dense {
            let mut words = line.split_whitespace();
            words.try_for_each(|word| keep(places.next().unwrap_or_default(), number(word)?))
        } else {
            coordinate(line, header).and_then(|(place, value)| keep(place, value))
        };
        kept.map_err(|problem| lines.error(problem))?;
    }
    if found < header.entries {
        let problem =
            format!("the file ends after {found} of the {} entries promised", header.entries);
        return Err(lines.error(problem));
    }
    if header.symmetry != Symmetry::General {
        check_triangles(&entries).map_err(|problem| lines.error(problem))?;
    }
    let whole = entries.into_iter().flat_map(|(row, column, value)| {
        let mirrored = header.symmetry.mirror(value).filter(|_| row != column);
        [(row, column, value)].into_iter().chain(mirrored.map(|value| (column, row, value)))
    });
    Matrix::from_entries(header.rows, header.columns, whole)
        .map_err(|error| lines.error(error.to_string()))
}

/// Refuses an entry that is listed with its mirror image. The file may mean either their sum, or each as it stands.
fn check_triangles(entries: &[(usize, usize, f64)]) -> Result<(), String> {
    let mut places = entries.iter().map(|&(row, column, _)| (row, column));
    let upper: HashSet<_> = places.clone().filter(|(row, column)| row < column).collect();
    places.find(|&(row, column)| upper.contains(&(column, row))).map_or(Ok(()), |(row, column)| {
        Err(format!(
            "the file has listed both ({}, {}) and ({1}, {0}), though one implies the other. List one \
             triangle, or write `general` in the first line",
            row + 1,
            column + 1
        ))
    })
}

/// The place, from 0, and the value on one line of a coordinate file.
fn coordinate(line: &str, header: &Header) -> Result<((usize, usize), f64), String> {
    let mut words = line.split_whitespace();
    let (row, column, value) = match (std::array::from_fn(|_| words.next()), header.pattern) {
        ([Some(row), Some(column), None, None], true) => (row, column, 1.0),
        ([Some(row), Some(column), Some(value), None], false) => (row, column, number(value)?),
        (_, true) => {
            return Err(format!("expected a row and a column, not `{line:.80}`"));
        }
        _ => return Err(format!("expected a row, a column and a value, not `{line:.80}`")),
    };
    let index = |word: &str, what, count| match word.parse::<usize>() {
        Ok(index) if (1..=count).contains(&index) => Ok(index - 1),
        _ => {
            Err(format!("the {what} is `{word:.40}`; it must be a whole number from 1 to {count}"))
        }
    };
    Ok(((index(row, "row", header.rows)?, index(column, "column", header.columns)?), value))
}

fn number(word: &str) -> Result<f64, String> {
    // Fortran writes a double's exponent with a D.
    match word.parse().or_else(|_| word.replacen(['d', 'D'], "e", 1).parse::<f64>()) {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err(format!("the value `{word:.40}` is not finite")),
        Err(_) => Err(format!("`{word:.40}` is not a number")),
    }
}

#[cfg(test)]
mod tests;
