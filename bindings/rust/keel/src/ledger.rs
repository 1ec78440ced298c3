//! The unfinished commands and requests that use a storage, found by their bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Event;

/// A use that lasts until its event has ended.
#[derive(Debug)]
pub(crate) struct Pending {
    pub(crate) bytes: Range<i64>,
    pub(crate) writes: bool,
    /// The queue whose order it keeps to.
    pub(crate) queue: Option<i64>,
    /// A time after its submission, which no other has.
    pub(crate) since: u64,
    pub(crate) event: Event,
}

/// Whether it writes, the bits in its length, its start, and its time. Uses of like length that overlap some bytes all
/// start near them, so a search costs little however many other parts of the storage are in use.
type Key = (bool, u32, i64, u64);

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    uses: BTreeMap<Key, Pending>,
    /// So many uses are kept before those that have ended are looked for.
    prune_at: usize,
}

impl Ledger {
    pub(crate) fn insert(&mut self, pending: Pending) {
        if self.uses.len() >= self.prune_at {
            self.uses.retain(|_, other| !other.event.is_known_to_have_ended());
            self.prune_at = 2 * self.uses.len() + 8;
        }
        let bits = i64::BITS - (pending.bytes.end - pending.bytes.start).leading_zeros();
        self.uses.insert((pending.writes, bits, pending.bytes.start, pending.since), pending);
    }

    /// Goes through the writes, or else the reads, that overlap `bytes`, and forgets those that `keep` does not.
    pub(crate) fn sift(&mut self, writes: bool, bytes: &Range<i64>, mut keep: impl FnMut(&Pending) -> bool) {
        let (mut forgotten, mut fewest_bits) = (Vec::new(), 0);
        while let Some((&(_, bits, ..), _)) =
            self.uses.range((writes, fewest_bits, i64::MIN, 0)..(writes, u32::MAX, 0, 0)).next()
        {
            let near = (writes, bits, bytes.start.saturating_sub(1 << bits), 0)..(writes, bits, bytes.end, 0);
            let found = self.uses.range(near).filter(|(_, other)| overlap(&other.bytes, bytes) && !keep(other));
            forgotten.extend(found.map(|(&key, _)| key));
            fewest_bits = bits + 1;
        }
        for key in forgotten {
            self.uses.remove(&key);
        }
    }
}

pub(crate) fn overlap<T: Ord + Copy>(first: &Range<T>, second: &Range<T>) -> bool {
    first.start.max(second.start) < first.end.min(second.end)
}
