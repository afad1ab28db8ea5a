//! The buffers of the launches that the next one could overlap on a card.

use super::{
    area::{Area, Role},
    bits::{Place, outside},
};
use std::{
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// A buffer that a launch was given.
#[derive(Clone)]
pub(crate) struct Use {
    pub(crate) bytes: Range<Place>,
    /// Whether it wrote any of them.
    pub(crate) wrote: bool,
    is_of_last_launch: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Recent(Arc<Mutex<Vec<Use>>>);

impl Recent {
    fn lock(&self) -> MutexGuard<'_, Vec<Use>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn uses(&self) -> Vec<Use> {
        self.lock().clone()
    }

    /// Notes a launch. If it `released_early`, before it had waited, the next can overlap its predecessors too.
    pub(crate) fn launched<'a>(&self, areas: impl Iterator<Item = &'a Area>, released_early: bool) {
        let mut uses = self.lock();
        uses.retain(|_| released_early);
        uses.iter_mut().for_each(|older| older.is_of_last_launch = false);
        for area in areas.filter(|area| !matches!(area.role, Role::Workspace | Role::Mailbox)) {
            let (bytes, wrote) = (area.start..area.start + area.bytes, area.last_write.is_some());
            uses.retain(|older| (&older.bytes, older.wrote) != (&bytes, wrote));
            uses.push(Use { bytes, wrote, is_of_last_launch: true });
        }
    }

    /// The host has waited. The last launch still counts, as a test often waits where a program would not.
    pub(crate) fn waited(&self) {
        self.lock().retain(|it| it.is_of_last_launch);
    }

    /// The host has written these bytes, or freed them.
    pub(crate) fn forget(&self, range: Range<Place>) {
        let mut uses = self.lock();
        let rest = |it: &Use| outside(&it.bytes, &range).map(|bytes| Use { bytes, ..*it });
        *uses = uses.iter().flat_map(rest).filter(|it| !it.bytes.is_empty()).collect();
    }
}
