//! The package that is being compiled, and its cargo features.

use proc_macro2::TokenStream;
use quote::quote;
use std::{env, fs};

/// An expression for the package's name and features, if cargo is building it.
///
/// `cfg!` can only ask after a feature that it knows of. The whole list is in the arguments of the compiler, whose
/// process a macro runs in: cargo passes `--cfg feature="name"` for each.
pub(crate) fn origin() -> TokenStream {
    let Ok(package) = env::var("CARGO_PKG_NAME") else { return quote!(None) };
    let arguments = env::args_os().map(|argument| {
        let argument = argument.to_string_lossy();
        // A long command line comes in a file, with an argument on each line.
        let listed = argument.strip_prefix('@').and_then(|file| fs::read_to_string(file).ok());
        listed.unwrap_or_else(|| argument.into_owned()) + "\n"
    });
    let arguments: String = arguments.collect();
    let features =
        arguments.lines().filter_map(|it| it.strip_prefix("feature=\"")?.strip_suffix('"'));
    quote!(Some((#package, &[#(#features),*])))
}
