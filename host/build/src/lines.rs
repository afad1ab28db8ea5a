//! Source lines in the PTX: which one each instruction is said to come from, and at no cost to the code.
//!
//! Nearly every instruction of a kernel is inlined from `core` or `gridsync-device`, and `llc` records only
//! that innermost place. A tool would then blame `ptr::write` for every bad store. So such a place is
//! replaced by the nearest caller in another crate.

use crate::optimise::ir;
use std::{collections::HashMap, path::Path};

/// The crates whose lines count as their callers'.
const LIBRARIES: [&str; 3] = ["core", "gridsync_device", "libm"];

/// The module `ir`, with each place in a library moved to its caller.
pub(crate) fn at_callers(ir: &str) -> String {
    let mut nodes = Places::of(ir);
    let mut moved = String::with_capacity(ir.len());
    for line in ir.lines() {
        let place = node(line).filter(|(_, text)| text.starts_with("!DILocation("));
        match place.and_then(|(name, text)| Some((text, nodes.outside_libraries(name)?))) {
            Some((text, caller)) => moved.extend([&line[..line.len() - text.len()], caller]),
            None => moved += line,
        }
        moved.push('\n');
    }
    moved
}

/// `ptx` without the labels that `llc` writes for a debugger's tables. Nothing here refers to them, and
/// `ptxas` would generate other machine code around them.
pub(crate) fn without_labels(ptx: &str) -> String {
    let is_label = |line: &str| ["$L__tmp", "$L__func_"].iter().any(|it| line.starts_with(it));
    ptx.lines().filter(|line| !is_label(line)).flat_map(|line| [line, "\n"]).collect()
}

/// The name and the text of a metadata node, from a line such as `!7 = distinct !DILocation(...)`.
fn node(line: &str) -> Option<(&str, &str)> {
    let (name, text) = ir::node(line)?;
    Some((name, text.strip_prefix("distinct ").unwrap_or(text)))
}

/// A module's metadata nodes by name, and what has been worked out about them.
#[derive(Default)]
pub(crate) struct Places<'a> {
    texts: HashMap<&'a str, &'a str>,
    in_library: HashMap<&'a str, bool>,
    outside: HashMap<&'a str, Option<&'a str>>,
}

impl<'a> Places<'a> {
    pub(crate) fn of(ir: &'a str) -> Self {
        Self { texts: ir.lines().filter_map(node).collect(), ..Self::default() }
    }

    /// The file and the line of a place or a function, as in `src/lib.rs:7`.
    pub(crate) fn describe(&self, name: &str) -> Option<String> {
        let file = self
            .field(name, "file: ")
            .or_else(|| self.field(self.field(name, "scope: ")?, "file: "))?;
        let mut quoted = self.texts.get(file)?.split('"').skip(1).step_by(2);
        let (file, folder) = (quoted.next()?, quoted.next()?);
        Some(format!(
            "{}:{}",
            Path::new(folder).join(file).display(),
            self.field(name, "line: ").filter(|&line| line != "0")?
        ))
    }

    /// What follows `label` in the node `name`.
    fn field(&self, name: &str, label: &str) -> Option<&'a str> {
        self.texts.get(name)?.split_once(label)?.1.split([',', ')']).next()
    }

    /// Whether the outermost scope around the node, which is the namespace of its crate, is a library's.
    fn is_in_library(&mut self, name: &'a str) -> bool {
        if let Some(&known) = self.in_library.get(name) {
            return known;
        }
        let found = match self.field(name, "scope: ").filter(|&scope| scope != "null") {
            Some(scope) => self.is_in_library(scope),
            None => (self.field(name, "!DINamespace(name: "))
                .is_some_and(|root| LIBRARIES.contains(&root.trim_matches('"'))),
        };
        *self.in_library.entry(name).or_insert(found)
    }

    /// Of the place `name` and the calls that it was inlined through, the text of the first in no library.
    fn outside_libraries(&mut self, name: &'a str) -> Option<&'a str> {
        if let Some(&known) = self.outside.get(name) {
            return known;
        }
        let found = if self.is_in_library(name) {
            self.field(name, "inlinedAt: ").and_then(|caller| self.outside_libraries(caller))
        } else {
            self.texts.get(name).copied()
        };
        *self.outside.entry(name).or_insert(found)
    }
}

#[cfg(test)]
mod tests {
    use super::at_callers;

    #[test]
    fn only_a_place_in_a_library_moves_to_its_caller() {
        let scopes = "!1 = !DINamespace(name: \"core\", scope: null)\n\
                      !2 = !DINamespace(name: \"ptr\", scope: !1)\n\
                      !3 = distinct !DISubprogram(name: \"write<(u8, u8)>\", scope: !2, line: 1)\n\
                      !4 = !DINamespace(name: \"kernels\", scope: null)\n\
                      !5 = distinct !DISubprogram(name: \"helper\", scope: !4, line: 1)\n\
                      !6 = !DILocation(line: 10, scope: !5)\n\
                      !7 = distinct !DILocation(line: 20, scope: !5, inlinedAt: !6)\n\
                      !8 = !DILocation(line: 30, scope: !3)\n";
        assert_eq!(
            at_callers(&format!("{scopes}!9 = !DILocation(line: 40, scope: !3, inlinedAt: !7)\n")),
            format!("{scopes}!9 = !DILocation(line: 20, scope: !5, inlinedAt: !6)\n")
        );
    }
}
