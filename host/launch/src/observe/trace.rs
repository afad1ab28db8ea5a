//! A timeline in the Trace Event format.
//!
//! It is written without `serde_json`, whose comparisons with numbers would stop types from being inferred in every
//! crate that uses this one.

use super::timeline::{RecordedSpan, Timeline};
use std::{
    collections::HashMap,
    io::{self, BufWriter, Write},
};

impl Timeline {
    /// Writes it as JSON that Perfetto and `chrome://tracing` open. Each block is shown as a process, and each
    /// warp that took times as a thread. Those viewers drop a span that begins within another and ends after it, so
    /// such a span goes on a further row.
    pub fn write_trace(&self, to: impl Write) -> io::Result<()> {
        let (mut to, truncated) = (BufWriter::new(to), self.is_truncated());
        write!(
            to,
            r#"{{"displayTimeUnit":"ns","otherData":{{"truncated":{truncated}}},"traceEvents":["#
        )?;
        // Zero is no process's number, and no thread may have a process's.
        for pid in 1..=self.blocks {
            let (comma, name) = (if pid == 1 { "" } else { "," }, format!("block {}", pid - 1));
            writeln!(
                to,
                r#"{comma}{{"ph":"M","name":"process_name","pid":{pid},"args":{{"name":"{name}"}}}}"#
            )?;
        }
        let mut rows = HashMap::<_, Rows>::new();
        for RecordedSpan { name, line, block, warp, is_wait, start_ns, end_ns, .. } in &self.spans {
            let (name, kind) = (escaped(name), if *is_wait { "wait" } else { "span" });
            let row = rows.entry((block, warp)).or_default().place(*start_ns, *end_ns) as u64;
            let (pid, blocks) = (u64::from(*block) + 1, u64::from(self.blocks));
            let tid = blocks + 1 + 32 * (row * blocks + u64::from(*block)) + u64::from(*warp);
            let (start, length) = (*start_ns as f64 / 1e3, (end_ns - start_ns) as f64 / 1e3);
            write!(to, r#",{{"ph":"X","name":"{name}","cat":"{kind}","pid":{pid},"tid":{tid},"#)?;
            writeln!(
                to,
                r#""ts":{start},"dur":{length},"args":{{"line":{line},"warp":{warp}}}}}"#
            )?;
        }
        writeln!(to, "]}}")?;
        to.flush()
    }
}

/// The rows of one warp. Each has the ends of its open spans, from the outermost.
#[derive(Default)]
struct Rows(Vec<Vec<u64>>);

impl Rows {
    /// The row for the next span to begin: that of the open span which holds it most closely, or else the first that
    /// is empty.
    fn place(&mut self, start: u64, end: u64) -> usize {
        self.0.iter_mut().for_each(|open| open.retain(|&end| end > start));
        let limits = self.0.iter().map(|open| open.last().copied().unwrap_or(u64::MAX));
        let best = limits.zip(0..).filter(|&(limit, _)| limit >= end).min();
        let row = best.map_or(self.0.len(), |(_, row)| row);
        self.0.resize_with(self.0.len().max(row + 1), Vec::new);
        self.0[row].push(end);
        row
    }
}

/// `text` as the inside of a JSON string.
fn escaped(text: &str) -> String {
    let each =
        |c| if matches!(c, '"' | '\\' | ..' ') { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.chars().map(each).collect()
}
