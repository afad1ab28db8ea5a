//! A timeline in the Trace Event format.
//!
//! It is written without `serde_json`, whose comparisons with numbers would stop types from being inferred in every
//! crate that uses this one.

use super::timeline::{RecordedSpan, Timeline};
use std::io::{self, BufWriter, Write};

impl Timeline {
    /// Writes it as JSON that Perfetto and `chrome://tracing` open. Each block is shown as a process, and each
    /// warp that took times as a thread.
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
        for RecordedSpan { name, line, block, warp, is_wait, start_ns, end_ns, .. } in &self.spans {
            let (name, kind) = (escaped(name), if *is_wait { "wait" } else { "span" });
            let (pid, tid) = (block + 1, self.blocks + 1 + 32 * block + warp);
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

/// `text` as the inside of a JSON string.
fn escaped(text: &str) -> String {
    let each =
        |c| if matches!(c, '"' | '\\' | ..' ') { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.chars().map(each).collect()
}
