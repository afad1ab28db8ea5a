//! The check that a kernel's crate has the same cargo features here as it had for the GPU.
//!
//! The builder opens each text with a line for each package, which lists the features that the host must have, and
//! those that it may have:
//!
//! ```text
//! // gridsync features my-kernels must=double may=double,fast,std
//! ```

use crate::{Error, Result};
use gridsync_device::Kernel;
use std::sync::OnceLock;

/// The features that one text was compiled with. PTX that the builder did not make lists none.
pub(crate) struct Features {
    text: &'static str,
    /// The first package to pass, with its features. Reading the lists again would slow every look-up of a kernel.
    passed: OnceLock<(&'static str, &'static [&'static str])>,
}

impl Features {
    pub(crate) fn of(text: &'static str) -> Self {
        Self { text, passed: OnceLock::new() }
    }

    /// Fails if it lists other features for `kernel`'s package.
    pub(crate) fn check<P>(&self, kernel: &Kernel<P>) -> Result<()> {
        let unchecked = kernel.origin().filter(|origin| self.passed.get() != Some(origin));
        let Some((package, on_host)) = unchecked else { return Ok(()) };
        let Some((host_only, gpu_only)) = difference(self.text, package, on_host) else {
            self.passed.get_or_init(|| (package, on_host));
            return Ok(());
        };
        let owned = |names: Vec<&str>| names.into_iter().map(String::from).collect();
        let (host_only, gpu_only) = (owned(host_only), owned(gpu_only));
        Err(Error::OtherFeatures { kernel: kernel.name(), host_only, gpu_only })
    }
}

/// The features that only the host has, and those that only the GPU has, if there are any that matter.
fn difference<'a>(
    text: &'a str,
    package: &str,
    on_host: &[&'a str],
) -> Option<(Vec<&'a str>, Vec<&'a str>)> {
    let lines = text.lines().map_while(|line| line.strip_prefix("// gridsync features "));
    let lists = lines
        .filter_map(|line| line.strip_prefix(package)?.strip_prefix(" must=")?.split_once(" may="));
    let differences = lists.map(|(must, may)| {
        let unasked = on_host.iter().copied().filter(|&name| !may.split(',').any(|it| it == name));
        let lacking = must.split_terminator(',').filter(|name| !on_host.contains(name));
        (unasked.collect::<Vec<_>>(), lacking.collect::<Vec<_>>())
    });
    // Two versions of one package have a line each.
    let count = |(unasked, lacking): &(Vec<_>, Vec<_>)| unasked.len() + lacking.len();
    differences.min_by_key(count).filter(|least| count(least) > 0)
}

#[cfg(test)]
mod tests {
    use super::difference;

    #[test]
    fn a_feature_on_one_side_alone_is_found_unless_it_is_allowed() {
        let text = "// gridsync features ks must= may=\n\
                    // gridsync features k must=double may=double,fast,std\n.version 8.6\n";
        for on_host in [&["double"][..], &["double", "fast", "std"]] {
            assert_eq!(difference(text, "k", on_host), None);
        }
        assert_eq!(difference(text, "k", &[]), Some((vec![], vec!["double"])));
        assert_eq!(difference(text, "k", &["double", "f"]), Some((vec!["f"], vec![])));
        assert_eq!(difference(text, "ks", &[]), None);
        assert_eq!(difference(text, "ks", &["double"]), Some((vec!["double"], vec![])));
        assert_eq!(difference(".version 8.6\n", "k", &["double"]), None);
    }
}
