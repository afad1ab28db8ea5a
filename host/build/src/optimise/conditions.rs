//! Tests many conditions at once, in few instructions.
//!
//! An unrolled loop checks `i < len`, `i + 1 < len` and so on to `i + 15 < len`. One comparison does for them all:
//! `i < len - 15`, where the subtraction stops at zero. If the step is a variable, the first and the last do.

use super::ir::{Function, bare, binary, opcode, operands, result};
use std::collections::{BTreeMap, HashMap};

/// An `i1`, and whether it must be true or false.
pub(super) type Condition = (String, bool);

/// Each value's instruction.
#[derive(Default)]
pub(super) struct Definitions(HashMap<String, String>);

/// A value as the multiples of others that add up to it, with wrapping. A constant is a multiple of [`ONE`].
type Sum<'a> = BTreeMap<&'a str, i64>;
const ONE: &str = "1";

/// Some values in rising order, which must all be below one limit, or all differ from it.
struct Range<'a> {
    /// `ult` or `ne`, the type, and the limit.
    test: (&'a str, &'a str, String),
    /// The least and the greatest.
    ends: [(&'a str, Sum<'a>); 2],
}

impl Definitions {
    pub(super) fn of(function: &Function) -> Self {
        let mut definitions = Self::default();
        function.lines().for_each(|line| definitions.add(line));
        definitions
    }

    pub(super) fn add(&mut self, line: &str) {
        if let (Some(name), _) = result(line) {
            self.0.insert(name.into(), line.into());
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The conditions that LLVM has joined into this one, in their order.
    pub(super) fn terms(&self, (name, holds): Condition) -> Vec<Condition> {
        let line = bare(self.get(&name).unwrap_or_default());
        let selects =
            if holds { line.ends_with(", i1 false") } else { line.contains(", i1 true, ") };
        let joins =
            opcode(line) == if holds { "and" } else { "or" } || opcode(line) == "select" && selects;
        match Vec::from_iter(operands(line))[..] {
            [a, b] if joins => {
                [a, b].into_iter().flat_map(|it| self.terms((it.into(), holds))).collect()
            }
            _ => vec![(name, holds)],
        }
    }

    /// Adds `factor` times `value` to `sum`, looking through `depth` instructions.
    fn expand<'a>(&'a self, value: &'a str, factor: i64, depth: u32, sum: &mut Sum<'a>) {
        let line = self.get(value).filter(|_| depth > 0).unwrap_or_default();
        let (_, left, right) = binary(line).unwrap_or_default();
        let terms = match (opcode(line), right.parse::<i64>()) {
            ("freeze", _) => operands(line).map(|same| (same, 1)).collect(),
            _ if left.is_empty() => vec![],
            ("add", _) => vec![(left, 1), (right, 1)],
            ("or", _) if line.contains(" disjoint ") => vec![(left, 1), (right, 1)],
            ("sub", _) => vec![(left, 1), (right, -1)],
            ("mul", Ok(by)) => vec![(left, by)],
            ("shl", Ok(by)) => vec![(left, 1i64.wrapping_shl(by as u32))],
            _ => vec![],
        };
        if terms.is_empty() {
            let (of, times) = value.parse().map_or((value, 1), |constant| (ONE, constant));
            let multiple = sum.entry(of).or_default();
            *multiple = multiple.wrapping_add(factor.wrapping_mul(times));
        }
        // A chain of constants may be long, but only so many sums of two values are taken apart.
        let depth = depth.saturating_sub(if right.starts_with('%') { 8 } else { 1 });
        terms
            .into_iter()
            .for_each(|(term, by)| self.expand(term, factor.wrapping_mul(by), depth, sum));
    }

    /// `high - low`, if that is surely not negative and far too small to wrap: it has only small multiples, of a
    /// constant or, in 64 bits, of 32-bit values.
    fn rise<'a>(
        &self,
        low: &Sum<'a>,
        high: &Sum<'a>,
        (test, kind): (&str, &str),
    ) -> Option<Sum<'a>> {
        let times = |sum: &Sum, of| sum.get(of).copied().unwrap_or(0);
        let rise = low
            .keys()
            .chain(high.keys())
            .map(|&of| (of, times(high, of).wrapping_sub(times(low, of))));
        let rise: Sum = rise.filter(|it| it.1 != 0).collect();
        let is_narrow = |line: &str| {
            opcode(line) == "zext" && line.contains(" i32 ") && (test, kind) == ("ult", "i64")
        };
        let is_small = |(&of, times): (&&str, &i64)| {
            (0..1 << 24).contains(times) && (of == ONE || self.get(of).is_some_and(is_narrow))
        };
        rise.iter().all(is_small).then_some(rise)
    }

    fn range<'a>(&'a self, (name, holds): &Condition) -> Option<Range<'a>> {
        let line = self.get(name).filter(|line| opcode(line) == "icmp")?;
        let (kind, left, right) = binary(line).filter(|it| matches!(it.0, "i32" | "i64"))?;
        let test =
            ["ult", "ugt", "eq", "ne"].into_iter().find(|it| line.contains(&format!(" {it} ")))?;
        let (test, value, limit) = match (test, holds) {
            ("ult", true) => ("ult", left, right.into()),
            ("ugt", true) => ("ult", right, left.into()),
            ("ugt", false) => {
                ("ult", left, (u64::from(right.parse::<u32>().ok()?) + 1).to_string())
            }
            ("ne", true) | ("eq", false) => ("ne", left, right.into()),
            _ => return None,
        };
        let mut sum = Sum::new();
        self.expand(value, 1, 64, &mut sum);
        Some(Range { test: (test, kind, limit), ends: [(value, sum.clone()), (value, sum)] })
    }

    /// Widens `range` to hold the one value of `other`, if that can be done.
    fn widen<'a>(&self, range: &mut Range<'a>, other: &Range<'a>) -> bool {
        let ([least, greatest], new) = (&mut range.ends, &other.ends[0]);
        let rises = |low: &(_, Sum), high: &(_, Sum)| {
            self.rise(&low.1, &high.1, (other.test.0, other.test.1)).is_some()
        };
        match (range.test == other.test).then(|| (rises(least, new), rises(new, greatest))) {
            Some((true, true)) => {}
            Some((true, false)) if rises(greatest, new) => *greatest = new.clone(),
            Some((false, true)) if rises(new, least) => *least = new.clone(),
            _ => return false,
        }
        true
    }

    /// The conditions in their order, with each that went into the range of an earlier one left out.
    fn merged<'a>(
        &'a self,
        conditions: &'a [Condition],
    ) -> Vec<(&'a Condition, Option<Range<'a>>)> {
        let mut merged: Vec<(_, Option<Range>)> = Vec::new();
        for (condition, range) in conditions.iter().map(|it| (it, self.range(it))) {
            let mut ranges = merged.iter_mut().filter_map(|it| it.1.as_mut());
            if !range.as_ref().is_some_and(|new| ranges.any(|old| self.widen(old, new))) {
                merged.push((condition, range));
            }
        }
        merged
    }

    /// How many tests [`all`](Self::all) is left with.
    pub(super) fn tests(&self, conditions: &[Condition]) -> usize {
        self.merged(conditions).len()
    }

    /// Adds to `lines` the test of all these `conditions`, and gives its name. A condition may be poison where another
    /// fails. The test never passes wrongly. It fails wrongly only for a limit near its type's greatest value, which no
    /// buffer's length is.
    pub(super) fn all(
        &self,
        conditions: &[Condition],
        function: &mut Function,
        lines: &mut Vec<String>,
    ) -> String {
        let mut emit = |text: String| {
            let name = function.fresh();
            lines.push(format!("{name} = {text}"));
            name
        };
        let merged = self.merged(conditions);
        // LLVM would make `a < n && b < n` into `max(a, b) < n`, which takes a card twice the instructions in 64 bits.
        // It does not if the chain begins with a value that only `ptxas` knows.
        let mut all = String::from("true");
        if merged.len() > 1 {
            let one = emit(
                r#"call i32 asm "mov.u32 $0, 1;", "=r"() nounwind willreturn memory(none)"#.into(),
            );
            all = emit(format!("trunc i32 {one} to i1"));
        }
        for ((name, holds), range) in merged {
            let tests = match range.filter(|it| it.ends[0].0 != it.ends[1].0) {
                Some(Range {
                    test: (test, kind, limit),
                    ends: [(least, low), (greatest, high)],
                }) => {
                    let rise = self
                        .rise(&low, &high, (test, kind))
                        .expect("a range is widened only so far");
                    let width = rise.get(ONE).copied().unwrap_or(0);
                    if rise.keys().any(|&of| of != ONE) {
                        vec![
                            format!("icmp ule i64 {least}, {greatest}"),
                            format!("icmp ult i64 {greatest}, {limit}"),
                        ]
                    } else if test == "ult" {
                        let room = emit(format!(
                            "call {kind} @llvm.usub.sat.{kind}({kind} {limit}, {kind} {width})"
                        ));
                        vec![format!("icmp ult {kind} {least}, {room}")]
                    } else {
                        vec![format!(
                            "icmp ugt {kind} {}, {width}",
                            emit(format!("sub {kind} {limit}, {least}"))
                        )]
                    }
                }
                None => vec![format!("icmp eq i1 {name}, {holds}")],
            };
            for test in tests {
                let one = emit(test);
                all = emit(format!("select i1 {all}, i1 {one}, i1 false"));
            }
        }
        emit(format!("freeze i1 {all}"))
    }
}
