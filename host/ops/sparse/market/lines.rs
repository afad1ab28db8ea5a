//! A file's lines: unpacked, decoded and counted.

use super::ReadError;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use std::io::{self, BufRead, BufReader, Cursor, Read};

/// Keeps a file with no line breaks from filling memory.
const LONGEST: u64 = 1 << 24;

type Stream<'a> = Box<dyn Read + 'a>;

pub(super) struct Lines<'a> {
    stream: BufReader<Stream<'a>>,
    pub(super) gzip: bool,
    /// What the first bytes suggest, within the gzip if there is one.
    pub(super) format: Option<infer::Type>,
    text: String,
    number: u64,
}

impl<'a> Lines<'a> {
    pub(super) fn new(stream: impl Read + 'a) -> io::Result<Self> {
        let (mut format, mut stream) = with_format(stream)?;
        let gzip = format.is_some_and(|format| format.extension() == "gz");
        if gzip {
            (format, stream) = with_format(MultiGzDecoder::new(stream))?;
        }
        // Bytes that are not UTF-8 are replaced, as comments come in any encoding.
        let text = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(stream);
        let stream = BufReader::with_capacity(1 << 16, Box::new(text) as Stream<'a>);
        Ok(Self { stream, gzip, format, text: String::new(), number: 0 })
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
            self.text.clear();
            let read = self.stream.by_ref().take(LONGEST).read_line(&mut self.text);
            if matches!(read, Ok(0)) {
                return Ok(None);
            }
            self.number += 1;
            if read.map_err(|error| self.error(error.to_string()))? as u64 == LONGEST {
                return Err(self.error(format!("the line is longer than {LONGEST} bytes")));
            }
            if wanted(self.text.trim()) {
                return Ok(Some(self.text.trim()));
            }
        }
    }

    /// A problem in the last line read.
    pub(super) fn error(&self, problem: String) -> ReadError {
        ReadError::Format { line: self.number.max(1), problem }
    }
}

/// The format that the stream's first bytes suggest, and the whole stream again.
fn with_format<'a>(mut stream: impl Read + 'a) -> io::Result<(Option<infer::Type>, Stream<'a>)> {
    let mut start = Vec::new();
    stream.by_ref().take(512).read_to_end(&mut start)?;
    Ok((infer::get(&start), Box::new(Cursor::new(start).chain(stream))))
}
