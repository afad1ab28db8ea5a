//! The stretches of memory that a launch can reach.

use super::{bits::Place, unwritten::Unwritten};
use gridsync_device::{__entry::BufferUse, __machine::Site};
use gridsync_launch::backend::BoundBuffer;
use std::ops::Range;

/// What an area is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Input,
    Output,
    Global,
    /// A shared array of the kernel's.
    Shared,
    /// The shared array through which the library's collectives pass values.
    Scratch,
    Workspace,
    /// The host uses it while the kernel runs.
    Mailbox,
}

impl Role {
    /// Whether races are looked for. An input has none, and an output's shares are disjoint.
    pub(crate) fn is_checked(self) -> bool {
        matches!(self, Self::Global | Self::Shared | Self::Scratch)
    }

    /// Whether only the library's own code reaches it.
    pub(crate) fn is_internal(self) -> bool {
        matches!(self, Self::Scratch | Self::Workspace | Self::Mailbox)
    }
}

/// A buffer or a shared array.
pub(crate) struct Area {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) start: Place,
    pub(crate) bytes: usize,
    pub(crate) element: usize,
    pub(crate) unwritten: Unwritten,
    /// The bytes that calls have made unwritten again, oldest first.
    pub(crate) spoiled: Vec<(Range<Place>, Site)>,
    /// The call by which this launch last wrote any of it.
    pub(crate) last_write: Option<Site>,
    _storage: Vec<u128>,
}

impl Area {
    /// Memory that something else owns.
    pub(crate) fn at(name: &str, role: Role, address: u64, bytes: usize) -> Self {
        let (name, start, unwritten) = (name.into(), address as Place, Unwritten::default());
        Self {
            name,
            role,
            start,
            bytes,
            element: 1,
            unwritten,
            spoiled: Vec::new(),
            last_write: None,
            _storage: Vec::new(),
        }
    }

    pub(crate) fn argument(buffer: &BoundBuffer) -> Self {
        let name = format!("`{}` (argument {})", buffer.name, buffer.argument);
        let role = match buffer.usage {
            BufferUse::Input => Role::Input,
            BufferUse::Output => Role::Output,
            BufferUse::Global => Role::Global,
        };
        Self { element: buffer.element, ..Self::at(&name, role, buffer.address, buffer.bytes) }
    }

    /// A block's shared array of this number, which starts with arbitrary values. The dynamic array
    /// is 0, and the library's is 1.
    pub(crate) fn shared(
        number: usize,
        bytes: usize,
        element: usize,
        random: &mut fastrand::Rng,
    ) -> Self {
        let (name, role) = match number {
            0 => ("dynamic shared memory".into(), Role::Shared),
            1 => ("the library's shared memory".into(), Role::Scratch),
            _ => (format!("shared array {}", number - 1), Role::Shared),
        };
        let mut storage: Vec<u128> = (0..bytes.div_ceil(16)).map(|_| random.u128(..)).collect();
        let mut area = Self::at(&name, role, storage.as_mut_ptr() as u64, bytes);
        if role == Role::Shared {
            area.unwritten.add(0..bytes);
        }
        Self { element, _storage: storage, ..area }
    }

    pub(crate) fn holds(&self, place: Place, bytes: usize) -> bool {
        place
            .checked_sub(self.start)
            .is_some_and(|offset| offset.saturating_add(bytes) <= self.bytes)
    }

    /// Takes away the values of these bytes, which `call` leaves unspecified.
    pub(crate) fn spoil(&mut self, bytes: Range<Place>, call: Site) {
        self.unwritten.add(bytes.start - self.start..bytes.end - self.start);
        self.spoiled.retain(|older| older.0 != bytes);
        self.spoiled.push((bytes, call));
    }

    /// As in "element 3 of `x` (argument 1)".
    pub(crate) fn element_at(&self, place: Place) -> String {
        format!("element {} of {}", (place - self.start) / self.element, self.name)
    }
}
