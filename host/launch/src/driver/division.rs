//! Cuts one kernel out of a module's PTX. The driver compiles all that it is given, which for a module of
//! dozens of kernels takes most of a minute.

use gridsync_device::abi::PANIC_ADDRESSES;
use std::collections::HashMap;

/// A text whose kernels do not mind being loaded apart.
pub(super) struct Division {
    /// All that is not a kernel, and the place in it that each kernel was taken from.
    rest: String,
    kernels: HashMap<&'static str, (usize, &'static str)>,
}

impl Division {
    /// `None` if the text has a variable that its kernels might share. `#[kernel]` must have made them all.
    pub(super) fn of(text: &'static str) -> Option<Self> {
        let (mut rest, mut kernels) = (String::new(), HashMap::new());
        let (mut open, mut depth, mut at) = (None::<(&str, usize)>, 0, 0);
        let panic_addresses = PANIC_ADDRESSES.to_string_lossy();
        for line in text.split_inclusive('\n') {
            let code = line.split("//").next().unwrap_or_default();
            if let Some((_, name)) = code.split_once(".entry ") {
                open = Some((name.split('(').next()?.trim(), at));
            }
            let declares = depth == 0 && code.split_whitespace().any(|word| word == ".global");
            depth = (depth + code.matches('{').count()).checked_sub(code.matches('}').count())?;
            at += line.len();
            if let Some((name, start)) = open {
                if depth == 0 && code.contains('}') {
                    kernels.insert(name, (rest.len(), &text[start..at]));
                    open = None;
                }
            } else if declares && !code.contains(" anon_$_") && !code.contains(&*panic_addresses) {
                // Only the compiler's nameless constants are known never to be written.
                return None;
            } else {
                rest += line;
            }
        }
        open.is_none().then_some(Self { rest, kernels })
    }

    /// The text with no kernel but this one.
    pub(super) fn alone(&self, name: &str) -> Option<String> {
        let &(place, kernel) = self.kernels.get(name)?;
        Some([&self.rest[..place], kernel, &self.rest[place..]].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_cut_out_with_all_that_is_not_a_kernel() {
        let division = Division::of(
            ".visible .global .b64 gridsync_panic_addresses[2];\n.global .b8 anon_$_0[1] = {7};\n\
             .entry a(\n)\n{\n{ // }\n}\n}\n.func f()\n{\nld.global.b8 x, [y];\n}\n.entry b()\n{\n}\n",
        );
        assert_eq!(
            division.unwrap().alone("b").unwrap(),
            ".visible .global .b64 gridsync_panic_addresses[2];\n.global .b8 anon_$_0[1] = {7};\n\
             .func f()\n{\nld.global.b8 x, [y];\n}\n.entry b()\n{\n}\n"
        );
    }

    #[test]
    fn kernels_that_may_share_a_variable_stay_together() {
        assert!(Division::of(".visible .global .b32 COUNT;\n.entry a()\n{\n}\n").is_none());
        assert!(Division::of(".entry a()\n{\n").is_none());
    }
}
