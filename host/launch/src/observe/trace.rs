//! A timeline in the Trace Event format.

use super::timeline::Timeline;
use serde_json::json;
use std::io::{self, BufWriter, Write};

impl Timeline {
    /// Writes it as JSON that Perfetto (ui.perfetto.dev) and `chrome://tracing` open. Each block is shown as a
    /// process, and each warp that took times as a thread.
    pub fn write_trace(&self, to: impl Write) -> io::Result<()> {
        let blocks = (0..self.blocks).map(|block| {
            let name = format!("block {block}");
            // Zero is no process's number.
            json!({"ph": "M", "name": "process_name", "pid": block + 1, "args": {"name": name}})
        });
        let spans = self.spans.iter().map(|span| {
            json!({
                "ph": "X",
                "name": &*span.name,
                "cat": if span.is_wait { "wait" } else { "span" },
                "pid": span.block + 1,
                "tid": 32 * (span.block + 1) + span.warp + self.blocks,
                "ts": span.start_ns as f64 / 1e3,
                "dur": (span.end_ns - span.start_ns) as f64 / 1e3,
                "args": {"line": span.line, "warp": span.warp},
            })
        });
        let mut to = BufWriter::new(to);
        let truncated = self.is_truncated();
        write!(
            to,
            r#"{{"displayTimeUnit":"ns","otherData":{{"truncated":{truncated}}},"traceEvents":["#
        )?;
        for (index, event) in blocks.chain(spans).enumerate() {
            write!(to, "{}\n{event}", if index == 0 { "" } else { "," })?;
        }
        writeln!(to, "\n]}}")?;
        to.flush()
    }
}
