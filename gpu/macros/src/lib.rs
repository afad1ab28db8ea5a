//! The attributes `#[kernel]` and `#[parameters]`. Use them through `gridsync-device`.

mod expand;
mod instances;
mod origin;
mod parameters;
mod signature;

use proc_macro::TokenStream;
use signature::{Bounds, Signature};
use syn::{ImplItem, ImplItemFn, ItemFn, ItemImpl, ItemStruct, parse_macro_input, parse_quote};

/// Makes an `unsafe fn` a kernel. The `unsafe` accepts the kernel contract.
///
/// For the GPU this gives an entry of the function's name. For the host it gives a function of that
/// name without parameters, which returns the typed `Kernel` that a launcher takes.
///
/// | parameter | the host passes |
/// |---|---|
/// | first, `&mut Grid`; or `Block`, if blocks never wait for each other | nothing |
/// | `Input<T>` | `&buffer` |
/// | `Output<T>`, `Global<T>`, `TileOutput<T>` | `&mut buffer` |
/// | `Outbox` | `&inbox` |
/// | a `Pod` value | the value |
/// | a struct with [`#[parameters]`](macro@parameters) | a tuple, with an argument for each field |
/// | `Shared<T, N>`, `DynamicShared<T>`, `ClusterShared<T, N>`, `Mbarriers<N>`, `&mut Cluster`, `&mut Pipeline<T, N>`, `LastBlock`, `Tasks`, written under those names | nothing |
///
/// Launch bounds limit the registers that a thread gets: `#[kernel(max_threads = 512)]` promises
/// blocks of at most 512 threads, and `min_blocks = 2` beside it asks for room for two such blocks
/// on a multiprocessor. It is 1 unless given, and 0 sets no bound. Writing `min_blocks = 1` also leaves out the code with which
/// an all-reduce or a scan is quick in a grid of several blocks on each multiprocessor.
///
/// `min_arch = 80` or `90` leaves the kernel out of the PTX for older cards.
///
/// `threads = 512` is `max_threads = 512`, and also makes that the launcher's default.
///
/// A generic kernel lists its instances, each of which becomes a kernel of that name:
/// `#[kernel(instances(center_f32 = <f32, 4>, center_f64 = <f64, 2>))]`.
///
/// `timeline` also compiles a form of the kernel that records its spans and waits, for the launcher's `trace`.
///
/// `waits_itself` leaves it to the kernel to wait for a launch that it overlaps. See the module `overlap`.
#[proc_macro_attribute]
pub fn kernel(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let (mut bounds, mut listed) = (Bounds::default(), Vec::new());
    let parser = syn::meta::parser(|meta| {
        if meta.path.is_ident("instances") {
            listed.extend(instances::parse(&meta)?);
            return Ok(());
        }
        bounds.parse(&meta)
    });
    parse_macro_input!(attribute with parser);
    let function = parse_macro_input!(item as ItemFn);
    let expanded = if listed.is_empty() {
        Signature::of(&function, bounds).map(|signature| expand::kernel(&function, &signature))
    } else {
        instances::expand(&function, &bounds, &listed)
    };
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets a kernel take this struct as one parameter. Its fields are buffers, `Pod` values, or other such structs,
/// and the host passes a tuple with an argument for each, in order. It becomes `repr(C)`, `Clone` and `Copy`.
#[proc_macro_attribute]
pub fn parameters(attribute: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(attribute as syn::parse::Nothing);
    let item = parse_macro_input!(item as ItemStruct);
    parameters::expand(&item).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Marks each method of an `impl` `#[inline(always)]`, unless it has an `inline` of its own.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn inlined(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut block = parse_macro_input!(item as ItemImpl);
    for item in &mut block.items {
        let ImplItem::Fn(ImplItemFn { attrs, .. }) = item else { continue };
        if !attrs.iter().any(|attribute| attribute.path().is_ident("inline")) {
            attrs.push(parse_quote!(#[inline(always)]));
        }
    }
    quote::quote!(#block).into()
}
