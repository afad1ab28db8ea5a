//! A file's banner and its line of sizes.

use super::{Lines, ReadError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Symmetry {
    General,
    Symmetric,
    Skew,
}

impl Symmetry {
    /// The value that an entry implies across the diagonal.
    pub(super) fn mirror(self, value: f64) -> Option<f64> {
        match self {
            Self::General => None,
            Self::Symmetric => Some(value),
            Self::Skew => Some(-value),
        }
    }
}

#[derive(Debug)]
pub(super) struct Header {
    pub(super) dense: bool,
    /// Whether it lists places alone, with no values.
    pub(super) pattern: bool,
    pub(super) symmetry: Symmetry,
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// How many the file lists.
    pub(super) entries: u128,
}

/// About the most bytes that reading and solving take for each row, and for each entry.
const ROW_BYTES: u128 = 64;
const ENTRY_BYTES: u128 = 48;

impl Header {
    /// `bytes` is the most text that there can be, if that is known.
    pub(super) fn read(lines: &mut Lines<'_>, bytes: Option<u64>) -> Result<Self, ReadError> {
        let banner = lines.next()?.ok_or_else(|| "the file is empty".into()).and_then(banner);
        let mut header = banner.map_err(|problem| lines.error(other_format(lines, problem)))?;
        let sizes =
            lines.next_data()?.ok_or_else(|| "the file ends before its line of sizes".into());
        let checked =
            sizes.and_then(|line| header.set_sizes(line)).and_then(|()| header.check_length(bytes));
        checked.map(|()| header).map_err(|problem| lines.error(problem))
    }

    /// The places that an `array` file lists: down each column, from the diagonal if there is symmetry.
    pub(super) fn dense_places(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.columns).flat_map(|column| {
            let first = match self.symmetry {
                Symmetry::General => 0,
                Symmetry::Symmetric => column,
                Symmetry::Skew => column + 1,
            };
            (first..self.rows).map(move |row| (row, column))
        })
    }

    fn set_sizes(&mut self, line: &str) -> Result<(), String> {
        let numbers: Option<Vec<u64>> =
            line.split_whitespace().map(|word| word.parse().ok()).collect();
        let (rows, columns, listed) = match (numbers.as_deref(), self.dense) {
            (Some(&[rows, columns]), true) => (rows, columns, None),
            (Some(&[rows, columns, entries]), false) => (rows, columns, Some(entries)),
            (_, true) => {
                return Err(format!("expected the numbers of rows and columns, not `{line:.80}`"));
            }
            _ => {
                return Err(format!(
                    "expected the numbers of rows, columns and entries, not `{line:.80}`"
                ));
            }
        };
        if rows.max(columns) >= u32::MAX.into() {
            return Err(format!(
                "{rows} × {columns} is too large: there must be under 2^32 rows and columns"
            ));
        }
        if self.symmetry != Symmetry::General && rows != columns {
            return Err(format!("a matrix with symmetry is square, not {rows} × {columns}"));
        }
        let (all, diagonal) = (u128::from(rows * columns), u128::from(rows));
        self.entries = match (listed, self.symmetry) {
            (Some(entries), _) => entries.into(),
            (None, Symmetry::General) => all,
            (None, Symmetry::Symmetric) => (all + diagonal) / 2,
            (None, Symmetry::Skew) => (all - diagonal) / 2,
        };
        (self.rows, self.columns) = (rows as usize, columns as usize);
        Ok(())
    }

    fn promise(&self) -> String {
        let Self { rows, columns, entries, .. } = self;
        format!("the header promises {rows} × {columns} with {entries} entries")
    }

    fn check_length(&self, bytes: Option<u64>) -> Result<(), String> {
        // A number and the space after it take two bytes.
        let least = self.entries * if self.dense { 2 } else { 4 };
        if bytes.is_some_and(|bytes| least > bytes.into()) {
            return Err(format!("{}, which is more than the file holds", self.promise()));
        }
        Ok(())
    }

    pub(super) fn check_memory(&self) -> Result<(), String> {
        let (&Self { rows, columns, entries, .. }, promise) = (self, self.promise());
        let stored = if self.symmetry == Symmetry::General { entries } else { 2 * entries };
        let needed = rows.max(columns) as u128 * ROW_BYTES + stored * ENTRY_BYTES;
        match available_memory() {
            Some(free) if needed > free => Err(format!(
                "{promise}, which needs about {} MiB of memory; {} MiB are free",
                needed >> 20,
                free >> 20
            )),
            _ => Ok(()),
        }
    }
}

/// What is wrong with a file that has no valid banner: its format if that is a known one, or else `problem`.
fn other_format(lines: &Lines<'_>, problem: String) -> String {
    let Some(kind) = lines.format else { return problem };
    format!(
        "it is a .{}{} file, not Matrix Market text. Unpack or convert it first: only a .mtx or .mtx.gz \
         file is read",
        kind.extension(),
        if lines.gzip { ".gz" } else { "" }
    )
}

/// A header with no sizes yet.
fn banner(line: &str) -> Result<Header, String> {
    let lowercase = line.to_ascii_lowercase();
    let rest = lowercase.trim_start_matches(['%', ' ']).strip_prefix("matrixmarket");
    let rest = rest.ok_or_else(|| {
        format!(
            "it is not a Matrix Market file, which begins with `%%MatrixMarket`, in UTF-8 or in UTF-16 \
             with a byte-order mark. This begins with {:?}",
            line.chars().take(20).collect::<String>()
        )
    })?;
    if line.contains('\r') {
        return Err("its lines end in a carriage return alone; save it with LF or CRLF".into());
    }
    let mut words = rest.split_whitespace();
    let mut choose = |what: &str, choices: &[&str]| {
        let word = words.next().unwrap_or_default();
        let unknown = || {
            let word = word.escape_debug().to_string();
            format!("the {what} is `{word:.40}`; supported: {}", choices.join(", "))
        };
        choices.contains(&word).then_some(word).ok_or_else(unknown)
    };
    choose("object", &["matrix"])?;
    let dense = choose("format", &["coordinate", "array"])? == "array";
    let fields = ["real", "double", "integer", "unsigned-integer", "pattern"];
    let pattern = choose("field", &fields[..fields.len() - usize::from(dense)])? == "pattern";
    let symmetry =
        match choose("symmetry", &["general", "symmetric", "hermitian", "skew-symmetric"])? {
            "general" => Symmetry::General,
            "skew-symmetric" => Symmetry::Skew,
            _ => Symmetry::Symmetric,
        };
    Ok(Header { dense, pattern, symmetry, rows: 0, columns: 0, entries: 0 })
}

/// In bytes, if the system says.
fn available_memory() -> Option<u128> {
    let info = std::fs::read_to_string("/proc/meminfo").ok()?;
    let line = info.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    Some(line.split_whitespace().next()?.parse::<u128>().ok()? << 10)
}
