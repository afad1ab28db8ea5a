//! A timeline as a short table.

use super::timeline::{RecordedSpan, Timeline};
use std::{cmp::Reverse, collections::HashMap, fmt};

/// Stands for the waits that are in no named span.
const OUTSIDE: &str = "(outside any span)";

/// The spans of one name, over all blocks.
#[derive(Default)]
struct Row<'a> {
    name: &'a str,
    count: u64,
    total_ns: u64,
    waiting_ns: u64,
    /// For each wait of the whole grid directly in it: the latest arrival, and its block.
    arrivals: HashMap<u32, (u64, u32)>,
}

impl Row<'_> {
    /// The block that came last most often, and its share of the waits.
    fn straggler(&self) -> Option<(u32, f64)> {
        let mut times = HashMap::<u32, u32>::new();
        self.arrivals.values().for_each(|&(_, block)| *times.entry(block).or_default() += 1);
        let (block, times) = times.into_iter().max_by_key(|&(block, n)| (n, Reverse(block)))?;
        Some((block, f64::from(times) / self.arrivals.len() as f64))
    }
}

/// The rows, in the order in which their names first occur.
fn rows(spans: &[RecordedSpan]) -> Vec<Row<'_>> {
    let (mut rows, mut places) = (Vec::<Row<'_>>::new(), HashMap::new());
    let mut place_of = |rows: &mut Vec<_>, name| {
        *places.entry(name).or_insert_with(|| {
            rows.push(Row { name, ..Row::default() });
            rows.len() - 1
        })
    };
    for of_block in spans.chunk_by(|a, b| a.block == b.block) {
        // For each warp, the spans that it is in, with the rows of the named ones.
        let mut open: [Vec<(u64, Option<usize>)>; 32] = Default::default();
        for span in of_block {
            let (open, ns) = (&mut open[span.warp as usize], span.end_ns - span.start_ns);
            open.retain(|&(end, _)| end > span.start_ns);
            let mut own = None;
            if !span.is_wait {
                let row = *own.insert(place_of(&mut rows, &*span.name));
                rows[row].count += 1;
                rows[row].total_ns += ns;
            } else if open.iter().all(|(_, row)| row.is_some()) {
                // Not a step of another wait, then.
                let mut around: Vec<_> = open.iter().filter_map(|&(_, row)| row).collect();
                if around.is_empty() {
                    around.push(place_of(&mut rows, OUTSIDE));
                    rows[around[0]].count += 1;
                    rows[around[0]].total_ns += ns;
                }
                around.iter().for_each(|&row| rows[row].waiting_ns += ns);
                if let Some(round) = span.round {
                    let latest = rows[around[around.len() - 1]].arrivals.entry(round).or_default();
                    *latest = (*latest).max((span.start_ns, span.block));
                }
            }
            open.push((span.end_ns, own));
        }
    }
    rows
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, blocks) = (rows(&self.spans), self.blocks);
        let end = self.spans.iter().map(|span| span.end_ns).max().unwrap_or(0);
        writeln!(
            f,
            "{:.1} µs in {blocks} blocks; times are means over the blocks",
            end as f64 / 1e3
        )?;
        let names: Vec<_> = rows.iter().map(|row| row.name.escape_debug().to_string()).collect();
        let width = names.iter().map(|name| name.chars().count()).fold(4, usize::max);
        write!(f, "{:width$}    count   total µs   each µs   waiting   most often last", "span")?;
        for (row, name) in rows.iter().zip(names) {
            let (count, total) = (row.count as f64, row.total_ns as f64 / 1e3);
            let waiting = 100.0 * row.waiting_ns as f64 / row.total_ns.max(1) as f64;
            let [count, total, each] =
                [count / f64::from(blocks), total / f64::from(blocks), total / count];
            write!(f, "\n{name:width$} {count:8.0} {total:10.1} {each:9.2} {waiting:8.0}%")?;
            if let Some((block, share)) = row.straggler() {
                write!(f, "   block {block} ({:.0}%)", 100.0 * share)?;
            }
        }
        if self.is_truncated() {
            let Self { full_blocks, room, .. } = self;
            write!(
                f,
                "\nThe timeline is cut short: {full_blocks} blocks had more than {room} spans."
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_count_once_for_each_span_around_them() {
        let span = |name: &str, block, (start_ns, end_ns), round: Option<u32>| RecordedSpan {
            name: name.into(),
            line: 1,
            block,
            warp: 3,
            is_wait: round.is_some(),
            start_ns,
            end_ns,
            round,
        };
        let of_block = |block, arrival| {
            [
                span("layer", block, (0, 8000), None),
                span("a\nb", block, (0, 4000), None),
                span("grid.all_reduce_vector", block, (arrival, 4000), Some(1)),
                span("grid.all_reduce_vector", block, (arrival, 3500), Some(2)),
                span("grid.sync", block, (8000 + u64::from(1 - block), 9000), Some(3)),
            ]
        };
        let spans = [of_block(0, 1000), of_block(1, 3000)].concat();
        assert_eq!(
            Timeline { spans, blocks: 2, full_blocks: 1, room: 5 }.to_string(),
            "9.0 µs in 2 blocks; times are means over the blocks
span                  count   total µs   each µs   waiting   most often last
layer                     1        8.0      8.00       25%
a\\nb                      1        4.0      4.00       50%   block 1 (100%)
(outside any span)        1        1.0      1.00      100%   block 0 (100%)
The timeline is cut short: 1 blocks had more than 5 spans."
        );
    }
}
