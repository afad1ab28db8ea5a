//! The `#[kernel]` attribute. Use it through `gridsync-device`.

mod expand;
mod signature;

use proc_macro::TokenStream;
use signature::{Bounds, Signature};
use syn::{ItemFn, parse_macro_input};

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
/// | a `Pod` value | the value |
/// | `Shared<T, N>`, `DynamicShared<T>`, `ClusterShared<T, N>`, `Mbarriers<N>`, `&mut Cluster`, `&mut Pipeline<T, N>`, `LastBlock`, `Tasks`, written under those names | nothing |
///
/// Launch bounds limit the registers that a thread gets: `#[kernel(max_threads = 512)]` promises
/// blocks of at most 512 threads, and `min_blocks = 2` beside it asks for room for two such blocks
/// on a multiprocessor. It is 1 unless given, which also leaves out the all-reduce's method for grids
/// of over 400 blocks; 0 sets no bound. `min_arch = 80` or `90` leaves the kernel out of the PTX for older cards.
#[proc_macro_attribute]
pub fn kernel(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut bounds = Bounds::default();
    let parser = syn::meta::parser(|meta| bounds.parse(&meta));
    parse_macro_input!(attribute with parser);
    let function = parse_macro_input!(item as ItemFn);
    Signature::of(&function, bounds)
        .map(|signature| expand::kernel(&function, &signature))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
