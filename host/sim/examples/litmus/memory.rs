//! A test's memory instructions, as calls of gridsync's own.

use super::program::{Access, Operator};
use gridsync_device::{
    __machine::{Order, Reach},
    AcqRel, Acquire, Global, GpuScope, Relaxed, Release,
    atomic::{Atomic, BlockScope, ClusterScope, SystemScope},
    fence,
};

/// Evaluates `$body` with `$name` as the marker of a scope or an ordering that is known at run time.
macro_rules! with {
    ($name:ident = $value:expr, [$($variant:path => $marker:ident),+], $body:expr) => {
        match $value {
            $($variant => { let $name = $marker; $body })+
            #[allow(unreachable_patterns)]
            other => unreachable!("the parser refuses {other:?} here"),
        }
    };
    (scope $name:ident = $value:expr, $body:expr) => {
        with!($name = $value, [Reach::Block => BlockScope, Reach::Cluster => ClusterScope,
            Reach::Gpu => GpuScope, Reach::System => SystemScope], $body)
    };
    (order $name:ident = $value:expr, $body:expr) => {
        with!($name = $value, [Order::Relaxed => Relaxed, Order::Acquire => Acquire,
            Order::Release => Release, Order::AcqRel => AcqRel], $body)
    };
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub locations: Global<i64>,
    /// The address of a word on which races are not looked for.
    pub fence_word: u64,
    /// The simulator has one card. So where a test has several, a cluster stands for each, and the
    /// card for the system.
    pub several_gpus: bool,
}

impl Memory {
    fn reach(self, reach: Reach) -> Reach {
        if self.several_gpus && reach == Reach::Gpu { Reach::Cluster } else { reach }
    }
}

/// Evaluates `$body` with `$name` as the atomic that `$access` names.
macro_rules! atomic {
    ($name:ident = $memory:expr, $access:expr, $body:expr) => {
        with!(scope scope = $memory.reach($access.reach), {
            // SAFETY: a test may break the contract. It runs only on the simulator, which reports that.
            let $name = unsafe { $memory.locations.atomic($access.location).within(scope) };
            $body
        })
    };
}

impl Memory {
    pub fn load(self, access: Access) -> i64 {
        if access.order == Order::Plain {
            // SAFETY: as in `atomic!`.
            return unsafe { self.locations.plain() }.get(access.location);
        }
        with!(order = access.order, [Order::Relaxed => Relaxed, Order::Acquire => Acquire], {
            atomic!(word = self, access, word.load(order))
        })
    }

    pub fn store(self, access: Access, value: i64) {
        if access.order == Order::Plain {
            // SAFETY: as in `atomic!`.
            return unsafe { self.locations.write_plain(access.location, [value]) };
        }
        with!(order = access.order, [Order::Relaxed => Relaxed, Order::Release => Release], {
            atomic!(word = self, access, word.store(value, order))
        })
    }

    pub fn exchange(self, access: Access, value: i64) -> i64 {
        with!(order order = access.order, atomic!(word = self, access, word.exchange(value, order)))
    }

    pub fn compare_exchange(self, access: Access, expected: i64, new: i64) -> i64 {
        let (Ok(old) | Err(old)) = with!(order order = access.order, {
            atomic!(word = self, access, word.compare_exchange(expected, new, order))
        });
        old
    }

    /// Serves `red` too, which in the model of the tests' verdicts is `atom` less its result.
    pub fn combine(self, access: Access, operator: Operator, value: i64) -> i64 {
        if let Operator::Add | Operator::Sub = operator {
            let term = operator.apply(0, value);
            return with!(order order = access.order, {
                atomic!(word = self, access, word.fetch_add(term, order))
            });
        }
        let mut guess = 0;
        loop {
            match self.compare_exchange(access, guess, operator.apply(guess, value)) {
                old if old == guess => return old,
                old => guess = old,
            }
        }
    }

    pub fn fence(self, order: Order, reach: Reach) {
        with!(order = order, [Order::Acquire => Acquire, Order::Release => Release,
            Order::AcqRel => AcqRel], with!(scope scope = self.reach(reach), fence(order, scope)))
    }

    /// `fence.sc`, which gridsync lacks. Such fences stand in one order, and each synchronises with the
    /// earlier ones within both their scopes, just as read-modify-writes of one word do.
    pub fn sequential_fence(self, reach: Reach) {
        self.fence(Order::AcqRel, reach);
        with!(scope scope = self.reach(reach), {
            // SAFETY: the word is in a buffer of the launch, and its value does not matter.
            unsafe { Atomic::<u32>::at(self.fence_word).within(scope) }.fetch_add(0, AcqRel);
        });
        self.fence(Order::AcqRel, reach);
    }
}
