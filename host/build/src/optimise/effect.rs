//! What an instruction does, as far as that decides what may be moved past it.

use super::ir::{assembly, binary, intrinsic, opcode};

/// The most 32-bit words that are loaded early. Past this, registers run short.
pub(super) const MOST_WORDS: usize = 24;

/// The memory that an instruction names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    Shared,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    /// It only computes, and is harmless with any operands.
    None,
    /// It divides, perhaps by zero.
    Divides,
    /// It reads this many 32-bit words, and orders nothing. If `constant`, nobody writes them during the launch.
    Loads { space: Space, constant: bool, words: usize },
    /// It writes memory, and orders nothing.
    Stores { space: Space, words: usize },
    /// It does nothing on the card, but means something only where it stands.
    Marks,
    /// The lanes of a warp exchange registers. They may do so from different copies of the instruction, but slowly.
    Shuffles,
    /// Anything else, such as a barrier, a fence or a poll. Nothing moves past it.
    Other,
}

const ARITHMETIC: &str = "add sub mul shl lshr ashr and or xor icmp fcmp select freeze zext sext trunc bitcast fadd \
    fsub fmul fdiv frem fneg fpext fptrunc fptosi fptoui sitofp uitofp extractvalue insertvalue extractelement \
    insertelement shufflevector getelementptr ptrtoint inttoptr addrspacecast";

impl Effect {
    pub(super) fn of(line: &str) -> Self {
        match opcode(line) {
            "udiv" | "urem" | "sdiv" | "srem" => {
                match binary(line).map(|(.., by)| by.parse::<u64>()) {
                    Some(Ok(1..)) => Self::None,
                    _ => Self::Divides,
                }
            }
            "load" | "store" if line.contains(" volatile ") || line.contains(" atomic ") => {
                Self::Other
            }
            "load" => Self::Loads { space: Space::Any, constant: false, words: 1 },
            "store" => Self::Stores { space: Space::Any, words: 1 },
            "call" => match assembly(line) {
                Some(text) => Self::of_assembly(line, text),
                None => intrinsic(line).map_or(Self::Other, Self::of_intrinsic),
            },
            name if ARITHMETIC.split(' ').any(|it| it == name) => Self::None,
            _ => Self::Other,
        }
    }

    pub(super) fn loads_global(self) -> bool {
        matches!(self, Self::Loads { space: Space::Global, .. })
    }

    pub(super) fn stores_to(self) -> Option<Space> {
        if let Self::Stores { space, .. } = self { Some(space) } else { None }
    }

    fn of_intrinsic(name: &str) -> Self {
        const ARITHMETIC: &str = "abs smin smax umin umax uadd usub umul sadd ssub smul scmp ucmp fshl fshr ctpop ctlz \
            cttz bswap bitreverse fabs copysign fma fmuladd sqrt floor ceil trunc round roundeven rint minnum maxnum \
            minimum maximum minimumnum maximumnum fptosi fptoui is";
        match name {
            "assume" | "lifetime" => Self::Marks,
            "memcpy" | "memset" => Self::Stores { space: Space::Any, words: 1 },
            name if ARITHMETIC.split(' ').any(|it| it == name) => Self::None,
            _ => Self::Other,
        }
    }

    /// `gridsync-device` gives the load of an `Input` the comment `input`, and that of a `Global` or a shared array the
    /// comment `get`. Any other relaxed load is an atomic, which must keep its place among others.
    fn of_assembly(line: &str, text: &str) -> Self {
        let parts: Vec<_> = text.split(' ').next().unwrap_or(text).split('.').collect();
        let has = |part| parts.contains(&part);
        let lanes = if has("v4") { 4 } else { 1 + usize::from(has("v2")) };
        let words = lanes * (1 + usize::from(has("b64")));
        let space = match (has("global"), has("shared")) {
            (true, false) => Space::Global,
            (false, true) => Space::Shared,
            _ => Space::Any,
        };
        match parts[..] {
            _ if !line.contains(" asm sideeffect ") && !text.contains('[') => Self::None,
            _ if text.matches(';').count() != 1 => Self::Other,
            ["shfl" | "redux", "sync", ..] => Self::Shuffles,
            _ if ["acquire", "release", "acq_rel", "volatile", "mmio", "sys"]
                .into_iter()
                .any(has) =>
            {
                Self::Other
            }
            ["ld", ..] if has("relaxed") && !text.ends_with("// get") => Self::Other,
            ["ld", ..] => Self::Loads { space, constant: text.ends_with("// input"), words },
            ["st" | "red" | "atom", ..] if !has("async") => Self::Stores { space, words },
            _ => Self::Other,
        }
    }
}

/// Whether it loads what the last launch has left of a grid. `gridsync-device` gives such a load the comment `state`.
pub(super) fn loads_state(line: &str) -> bool {
    assembly(line).is_some_and(|text| text.ends_with("// state"))
}

#[cfg(test)]
mod tests {
    use super::{Effect, Space};

    #[test]
    fn nothing_moves_past_what_orders_memory() {
        let effect = |text| {
            Effect::of(&format!("%a = tail call i32 asm sideeffect \"{text}\", \"=r,l\"(i64 %b)"))
        };
        for text in [
            "ld.acquire.cta.shared.b32 $0, [$1];",
            "ld.relaxed.gpu.global.b32 $0, [$1];",
            "ld.relaxed.cta.shared.b32 $0, [$1];",
            "ld.global.acquire.gpu.b32 $0, [$1];",
            "st.release.gpu.global.b32 [$1], 0;",
            "st.relaxed.sys.global.b32 [$1], 0;",
            "atom.acq_rel.gpu.global.add.u32 $0, [$1], 1;",
            "ld.global.b32 $0, [$1]; fence.sc.gpu;",
            "bar.warp.sync -1;",
            "griddepcontrol.wait;",
        ] {
            assert_eq!(effect(text), Effect::Other, "{text}");
        }
        assert_eq!(
            Effect::of("tail call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"),
            Effect::Other
        );
        assert_eq!(
            effect("ld.weak.global.v2.b64 {$0, $1}, [$2]; // input"),
            Effect::Loads { space: Space::Global, constant: true, words: 4 }
        );
    }
}
