//! Reads Matrix Market files. The readers in `sprs` and `nalgebra-sparse` take neither gzip nor a
//! header's promises into account, and do not give the line of every fault.

mod header;
mod lines;

use super::Matrix;
use flate2::bufread::MultiGzDecoder;
use header::{Field, Header, Symmetry};
use lines::Lines;
use std::{
    fs::File,
    io::{self, BufRead, BufReader},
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
    /// Reads a Matrix Market file, plain or in gzip: `coordinate` or `array`; `real`, `integer` or
    /// `pattern`; `general`, `symmetric` or `skew-symmetric`. Entries in one place are summed.
    pub fn read_market(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        read(BufReader::new(file), metadata.is_file().then_some(metadata.len()))
    }

    /// As [`read_market`](Self::read_market), from a stream.
    pub fn read_market_from(stream: impl BufRead) -> Result<Self, ReadError> {
        read(stream, None)
    }
}

fn read(mut stream: impl BufRead, bytes: Option<u64>) -> Result<Matrix, ReadError> {
    if stream.fill_buf()?.first() == Some(&0x1f) {
        let bytes = bytes.map(|bytes| bytes.saturating_mul(MOST_EXPANSION));
        parse(Lines::new(&mut BufReader::new(MultiGzDecoder::new(stream))), bytes)
    } else {
        parse(Lines::new(&mut stream), bytes)
    }
}

/// `bytes` is the most text that there can be, if that is known.
fn parse(mut lines: Lines<'_>, bytes: Option<u64>) -> Result<Matrix, ReadError> {
    let header = Header::read(&mut lines, bytes)?;
    let (mut entries, mut found, mut places) = (Vec::new(), 0, header.dense_places());
    let mut keep = |(row, column): (usize, usize), value: f64| -> Result<(), String> {
        found += 1;
        if found > header.entries {
            return Err(format!("there are more entries than the {} promised", header.entries));
        }
        if row == column && header.symmetry == Symmetry::Skew && value != 0.0 {
            return Err("a skew-symmetric matrix has zeros on its diagonal".into());
        }
        if value != 0.0 {
            entries.push((row, column, value));
            let mirrored = header.symmetry.mirror(value).filter(|_| row != column);
            entries.extend(mirrored.map(|value| (column, row, value)));
        }
        Ok(())
    };
    while let Some(line) = lines.next_data()? {
        let kept = if header.dense {
            let mut words = line.split_whitespace();
            words.try_for_each(|word| keep(places.next().unwrap_or_default(), number(word)?))
        } else {
            coordinate(line, &header).and_then(|(place, value)| keep(place, value))
        };
        kept.map_err(|problem| lines.error(problem))?;
    }
    if found < header.entries {
        let problem =
            format!("the file ends after {found} of the {} entries promised", header.entries);
        return Err(lines.error(problem));
    }
    Matrix::from_entries(header.rows, header.columns, entries)
        .map_err(|error| lines.error(error.to_string()))
}

/// The place, from 0, and the value on one line of a coordinate file.
fn coordinate(line: &str, header: &Header) -> Result<((usize, usize), f64), String> {
    let mut words = line.split_whitespace();
    let (row, column, value) = match (std::array::from_fn(|_| words.next()), header.field) {
        ([Some(row), Some(column), None, None], Field::Pattern) => (row, column, 1.0),
        ([Some(row), Some(column), Some(value), None], Field::Numbers) => {
            (row, column, number(value)?)
        }
        (_, Field::Pattern) => {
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
