//! A file's lines, counted.

use super::ReadError;
use std::io::{BufRead, Read};

/// Keeps a file with no line breaks from filling memory.
const LONGEST: u64 = 1 << 24;

pub(super) struct Lines<'a> {
    stream: &'a mut dyn BufRead,
    text: String,
    number: u64,
}

impl<'a> Lines<'a> {
    pub(super) fn new(stream: &'a mut dyn BufRead) -> Self {
        Self { stream, text: String::new(), number: 0 }
    }

    /// The next line that is not blank.
    pub(super) fn next(&mut self) -> Result<Option<&str>, ReadError> {
        self.next_where(|line| !line.is_empty())
    }

    /// The next line that is neither blank nor a comment, less any comment at its end.
    pub(super) fn next_data(&mut self) -> Result<Option<&str>, ReadError> {
        let line = self.next_where(|line| !line.is_empty() && !line.starts_with('%'))?;
        Ok(line.and_then(|line| line.split('%').next()))
    }

    fn next_where(&mut self, wanted: fn(&str) -> bool) -> Result<Option<&str>, ReadError> {
        loop {
            let mut bytes = std::mem::take(&mut self.text).into_bytes();
            bytes.clear();
            let read = self.stream.take(LONGEST).read_until(b'\n', &mut bytes);
            if matches!(read, Ok(0)) {
                return Ok(None);
            }
            self.number += 1;
            if read.map_err(|error| self.error(error.to_string()))? as u64 == LONGEST {
                return Err(self.error(format!("the line is longer than {LONGEST} bytes")));
            }
            // Comments come in any encoding.
            self.text = String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
            if wanted(trimmed(&self.text)) {
                return Ok(Some(trimmed(&self.text)));
            }
        }
    }

    /// A problem in the last line read.
    pub(super) fn error(&self, problem: String) -> ReadError {
        ReadError::Format { line: self.number.max(1), problem }
    }
}

fn trimmed(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim()
}
