//! Modules on a card.

use super::{api, card::Card, function::CardFunction, memory, module::Compiled, version};
use crate::{
    Error, Ptx, Result,
    backend::{Function, Program, Shape, Uses},
    code::listing::{self, Listing},
};
use gridsync_device::abi::{ADDRESSES_OF_LAUNCH, PANIC_ADDRESSES};
use rustc_hash::FxHashMap;
use std::{
    env,
    ffi::CString,
    ptr,
    sync::{Arc, Mutex, PoisonError, Weak},
};

/// The most grids for which a kernel is compiled.
const EXACT_FORMS: usize = 4;

/// A handle on loaded code, which other devices on the card may hold too.
pub(super) struct CardProgram(Arc<Code>);

struct Code {
    card: Arc<Card>,
    text: &'static str,
    /// The release of CUDA that the card's best text needs. If the driver is older, this is another text.
    best_needs: u32,
    listing: Listing<'static>,
    /// The module of all its kernels. With none, each kernel and shape gets its own when it is first planned.
    whole: Option<Arc<Compiled>>,
    /// The kernels that have been compiled.
    functions: Mutex<FxHashMap<(&'static str, Shape), Arc<CardFunction>>>,
}

/// The code that holds no workspace's address, and so serves every stream of its card, with one copy of each variable.
static SHARED: Mutex<Vec<Weak<Code>>> = Mutex::new(Vec::new());

impl CardProgram {
    pub(super) fn load(card: &Arc<Card>, ptx: &Ptx, panic_addresses: [u64; 2]) -> Result<Self> {
        let (text, best_needs) = version::choose(ptx, card.info.architecture, card.driver)?;
        let shared = || SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let same = |code: &Arc<Code>| ptr::eq(code.text, text) && code.card.info == card.info;
        let find = |shared: &[Weak<Code>]| shared.iter().filter_map(Weak::upgrade).find(same);
        if let Some(code) = find(&shared()) {
            return Ok(Self(code));
        }
        if text.contains('\0') {
            return Err(Error::NoPtx {
                card: card.info.architecture,
                compiled: ptx.architectures(),
            });
        }
        let listing = Listing::of(text);
        let entries = &listing.entries;
        let all_ours =
            !entries.is_empty() && entries.values().all(|entry| entry.signature.is_some());
        // PTX from another compiler lacks the variable, and memcheck reports a search that fails.
        let holds_addresses = !all_ours && text.contains(&*PANIC_ADDRESSES.to_string_lossy());
        let whole = if all_ours && listing.is_divisible {
            None
        } else if holds_addresses {
            let module = compile(card, text)?;
            set_panic_addresses(&module, bytemuck::bytes_of(&panic_addresses))?;
            Some(module)
        } else {
            Some(compile(card, &with_addresses_of_launch(text))?)
        };
        let (card, functions) = (card.clone(), Mutex::default());
        let code = Arc::new(Code { card, text, best_needs, listing, whole, functions });
        if !holds_addresses {
            let mut shared = shared();
            // Another thread may have loaded it meanwhile.
            if let Some(first) = find(&shared) {
                return Ok(Self(first));
            }
            shared.retain(|code| code.strong_count() > 0);
            shared.push(Arc::downgrade(&code));
        }
        Ok(Self(code))
    }
}

impl Code {
    /// The module that has this entry.
    fn module(&self, name: &'static str, shape: Shape) -> Result<Arc<Compiled>> {
        let alone = || with_addresses_of_launch(&shape.written_into(&self.listing.alone(name)));
        self.whole.clone().map_or_else(|| compile(&self.card, &alone()), Ok)
    }
}

fn compile(card: &Arc<Card>, text: &str) -> Result<Arc<Compiled>> {
    let repeats = env::var_os("GRIDSYNC_RACECHECK").is_some_and(|value| value == "1");
    let code = if repeats { listing::with_repeats(text) } else { text.into() };
    Compiled::new(card, &CString::new(code).expect("a text with a zero byte has been refused"))
}

/// The text with a panic handler that serves any workspace. The value is the same in every process, so the driver's
/// cache serves them all.
fn with_addresses_of_launch(text: &str) -> String {
    let (variable, [first, second]) = (PANIC_ADDRESSES.to_string_lossy(), ADDRESSES_OF_LAUNCH);
    text.replacen(&format!("{variable}[2];"), &format!("{variable}[2] = {{{first}, {second}}};"), 1)
}

fn set_panic_addresses(module: &Compiled, value: &[u8]) -> Result<()> {
    let (mut address, mut bytes, name) = (0, 0, PANIC_ADDRESSES.as_ptr());
    let found = module.card().enter(|| {
        // SAFETY: the module is live, and it writes one address and one size.
        unsafe { api::cuModuleGetGlobal_v2(&mut address, &mut bytes, module.handle, name) }
            .to("load the PTX")
    });
    if found.is_err() || bytes != value.len() {
        return Ok(());
    }
    // SAFETY: the variable has this size, and none of the module's kernels has run.
    unsafe { memory::write_aside(module.card(), address, value) }
}

impl Program for CardProgram {
    fn find(&self, name: &'static str, signature: Option<u32>) -> Result<Uses> {
        let unknown = |reason| Error::UnknownKernel { kernel: name, reason };
        let (code, driver) = (&*self.0, self.0.card.driver);
        let Some(entry) = code.listing.entries.get(name) else {
            if code.best_needs > driver {
                return Err(Error::OldDriver { driver, needs: code.best_needs });
            }
            return Err(unknown("the PTX has no such entry; is it that of the kernel's crate?"));
        };
        if signature.is_some() && signature != entry.signature {
            return Err(unknown(
                "the PTX has one of that name, with other parameters. It was built from other \
                 source, or with other cargo features",
            ));
        }
        if entry.declares_late {
            return Err(Error::LateSharedArray { kernel: name });
        }
        Ok(entry.needs.uses)
    }

    fn function(&self, name: &'static str, shape: Shape) -> Result<Arc<dyn Function>> {
        let code = &*self.0;
        // Kernels that share a module are compiled once, for every shape.
        let shape = if code.whole.is_none() { shape } else { Shape::default() };
        let functions = || code.functions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(function) = functions().get(&(name, shape)) {
            return Ok(function.clone());
        }
        // A program that keeps changing its grid would spend its time compiling.
        if shape.is_exact()
            && functions().keys().filter(|it| it.0 == name && it.1.is_exact()).count()
                >= EXACT_FORMS
        {
            return Err(Error::UnknownKernel {
                kernel: name,
                reason: "it has been compiled for enough grids",
            });
        }
        // Not under the lock, which would hold up other threads' launches while the driver compiles.
        let symbol = CString::new(name).expect("a text with a zero byte has been refused");
        let function = Arc::new(CardFunction::find(
            &code.module(name, shape)?,
            &symbol,
            &code.listing.entries[name],
        )?);
        Ok(functions().entry((name, shape)).or_insert(function).clone())
    }
}
