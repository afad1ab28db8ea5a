//! Measures both sides of each case through criterion, and prints the ratios.

use anyhow::Result;
use criterion::{Criterion, SamplingMode};
use std::time::Duration;

/// Gives microseconds a round, by the card's timer.
pub type Timer<'a> = &'a dyn Fn() -> Result<f64>;

struct Row {
    case: String,
    ours: f64,
    baseline_name: &'static str,
    baseline: f64,
    target: f64,
}

pub struct Table {
    criterion: Criterion,
    rows: Vec<Row>,
}

impl Table {
    pub fn new() -> Self {
        let criterion = Criterion::default()
            .sample_size(15)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(30))
            .measurement_time(Duration::from_millis(120));
        Self { criterion, rows: Vec::new() }
    }

    pub fn measure(
        &mut self,
        case: &str,
        target: f64,
        ours: Timer,
        (baseline_name, baseline): (&'static str, Timer),
    ) {
        let (ours, baseline) =
            (self.median(case, "gridsync", ours), self.median(case, "baseline", baseline));
        self.rows.push(Row { case: case.into(), ours, baseline_name, baseline, target });
    }

    /// Each of criterion's iterations is one call of the timer, reported as the time of one round.
    fn median(&mut self, case: &str, side: &str, timer: Timer) -> f64 {
        let mut times = Vec::new();
        let mut group = self.criterion.benchmark_group(case);
        group.sampling_mode(SamplingMode::Flat).bench_function(side, |bencher| {
            bencher.iter_custom(|iterations| {
                let start = times.len();
                times.extend(
                    (0..iterations)
                        .map(|_| timer().unwrap_or_else(|error| panic!("{case}: {error:#}"))),
                );
                Duration::from_secs_f64(times[start..].iter().sum::<f64>() / 1e6)
            });
        });
        group.finish();
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }

    pub fn text(&self, card: &str) -> String {
        let mut text = format!("\n{card}; microseconds a round, median\n\n");
        text += &format!(
            "{:<26}{:>10}{:>10}{:>7}{:>8}  baseline\n",
            "case", "gridsync", "baseline", "ratio", "target"
        );
        for Row { case, ours, baseline_name, baseline, target } in &self.rows {
            let ratio = ours / baseline;
            let mark = if ratio > *target { '!' } else { ' ' };
            text += &format!(
                "{case:<26}{ours:>10.3}{baseline:>10.3}{ratio:>7.2}{target:>8.2}{mark} {baseline_name}\n"
            );
        }
        text
    }

    pub fn json(&self, card: &str) -> String {
        let row = |row: &Row| {
            serde_json::json!({
                "case": row.case,
                "ours_us": row.ours,
                "baseline": row.baseline_name,
                "baseline_us": row.baseline,
            })
        };
        serde_json::json!({ "card": card, "rows": self.rows.iter().map(row).collect::<Vec<_>>() })
            .to_string()
    }
}
