//! A map from numbers that is never changed, so that its versions share most of their memory.
//!
//! It is a binary trie in which a chain of single children is one edge (a Patricia tree). Its shape
//! depends only on its keys, so joining two versions passes over every part that they share.

use std::rc::Rc;

/// The least value that includes two others.
pub(super) enum Joined<T> {
    /// They are equal.
    Either,
    /// The first includes the second.
    First,
    Second,
    New(T),
}

impl<T> Joined<T> {
    pub(super) fn map<U>(self, wrap: impl FnOnce(T) -> U) -> Joined<U> {
        match self {
            Self::Either => Joined::Either,
            Self::First => Joined::First,
            Self::Second => Joined::Second,
            Self::New(new) => Joined::New(wrap(new)),
        }
    }

    pub(super) fn value(self, first: &T, second: &T) -> T
    where
        T: Clone,
    {
        match self {
            Self::First => first.clone(),
            Self::Either | Self::Second => second.clone(),
            Self::New(new) => new,
        }
    }

    /// The join of two pairs, from the joins of their halves.
    pub(super) fn and<S, U>(
        self,
        other: Joined<S>,
        new: impl FnOnce(Self, Joined<S>) -> U,
    ) -> Joined<U> {
        match (self, other) {
            (Self::Either, Joined::Either) => Joined::Either,
            (Self::Either | Self::First, Joined::Either | Joined::First) => Joined::First,
            (Self::Either | Self::Second, Joined::Either | Joined::Second) => Joined::Second,
            (one, other) => Joined::New(new(one, other)),
        }
    }
}

pub(super) trait Join: Clone {
    fn join(&self, other: &Self) -> Joined<Self>;
}

/// The larger.
impl Join for u32 {
    fn join(&self, other: &Self) -> Joined<Self> {
        match self.cmp(other) {
            std::cmp::Ordering::Equal => Joined::Either,
            std::cmp::Ordering::Greater => Joined::First,
            std::cmp::Ordering::Less => Joined::Second,
        }
    }
}

#[derive(Clone)]
pub(super) struct Trie<V>(Option<Rc<Node<V>>>);

struct Node<V> {
    /// The bits that its keys have in common,
    prefix: u32,
    /// and the mask of the low bits in which they may differ. A fork divides them by the highest.
    free: u32,
    body: Body<V>,
}

enum Body<V> {
    Leaf(V),
    Fork([Rc<Node<V>>; 2]),
}

impl<V> Default for Trie<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V: Join> Trie<V> {
    pub(super) fn single(key: u32, value: V) -> Self {
        Self(Some(Node::leaf(key, value)))
    }

    /// The keys ascend, and none is repeated.
    pub(super) fn from_sorted(entries: &[(u32, V)]) -> Self {
        fn build<V: Join>(entries: &[(u32, V)]) -> Rc<Node<V>> {
            let (first, last) = (&entries[0], &entries[entries.len() - 1]);
            if entries.len() == 1 {
                return Node::leaf(first.0, first.1.clone());
            }
            let bit = 1 << (first.0 ^ last.0).ilog2();
            let (low, high) = entries.split_at(entries.partition_point(|entry| entry.0 & bit == 0));
            Node::fork(build(low), build(high))
        }
        Self((!entries.is_empty()).then(|| build(entries)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two are one version. Equal maps may not be.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    pub(super) fn get(&self, key: u32) -> Option<&V> {
        let mut node = self.0.as_deref()?;
        loop {
            match &node.body {
                Body::Leaf(value) => return (node.prefix == key).then_some(value),
                Body::Fork(sides) => node = &sides[node.side_of(key)],
            }
        }
    }

    /// Takes the entries of `other`, and joins the values of the keys that both have.
    pub(super) fn absorb(&mut self, other: &Self) {
        if !other.is_empty() && !self.is(other) {
            *self = self.join(other).value(self, other);
        }
    }
}

impl<V: Join> Join for Trie<V> {
    fn join(&self, other: &Self) -> Joined<Self> {
        match (&self.0, &other.0) {
            (None, None) => Joined::Either,
            (Some(_), None) => Joined::First,
            (None, Some(_)) => Joined::Second,
            (Some(a), Some(b)) => Node::join(a, b).map(|node| Self(Some(node))),
        }
    }
}

impl<V: Join> Node<V> {
    fn leaf(key: u32, value: V) -> Rc<Self> {
        Rc::new(Self { prefix: key, free: 0, body: Body::Leaf(value) })
    }

    /// Neither node's range of keys overlaps the other's.
    fn fork(a: Rc<Self>, b: Rc<Self>) -> Rc<Self> {
        let free = u32::MAX >> (a.prefix ^ b.prefix).leading_zeros();
        let prefix = a.prefix & !free;
        let sides = if a.prefix < b.prefix { [a, b] } else { [b, a] };
        Rc::new(Self { prefix, free, body: Body::Fork(sides) })
    }

    fn side_of(&self, key: u32) -> usize {
        usize::from(key & self.free > self.free / 2)
    }

    fn spans(&self, other: &Self) -> bool {
        self.free >= other.free && other.prefix & !self.free == self.prefix
    }

    #[inline]
    fn join(a: &Rc<Self>, b: &Rc<Self>) -> Joined<Rc<Self>> {
        if Rc::ptr_eq(a, b) { Joined::Either } else { Self::join_distinct(a, b) }
    }

    fn join_distinct(a: &Rc<Self>, b: &Rc<Self>) -> Joined<Rc<Self>> {
        match (&a.body, &b.body, a.spans(b), b.spans(a)) {
            (Body::Leaf(x), Body::Leaf(y), true, true) => {
                x.join(y).map(|value| Self::leaf(a.prefix, value))
            }
            (Body::Fork(x), Body::Fork(y), true, true) => Self::join(&x[0], &y[0])
                .and(Self::join(&x[1], &y[1]), |low, high| {
                    Self::fork(low.value(&x[0], &y[0]), high.value(&x[1], &y[1]))
                }),
            (Body::Fork(sides), _, true, _) => a.with(sides, b).map_or(Joined::First, Joined::New),
            (_, Body::Fork(sides), _, true) => b.with(sides, a).map_or(Joined::Second, Joined::New),
            _ => Joined::New(Self::fork(a.clone(), b.clone())),
        }
    }

    /// This fork with `inner` joined to one of its sides, unless that changes nothing.
    fn with(&self, sides: &[Rc<Self>; 2], inner: &Rc<Self>) -> Option<Rc<Self>> {
        let side = self.side_of(inner.prefix);
        match Self::join(&sides[side], inner) {
            Joined::Either | Joined::First => None,
            joined => Some(Self::fork(joined.value(&sides[side], inner), sides[1 - side].clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn joins_agree_with_a_plain_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let keys: Vec<u32> = (0..24).chain([1 << 20, 1 << 31, u32::MAX]).collect();
        let mut versions = vec![(Trie::default(), BTreeMap::new())];
        for _ in 0..2000 {
            let (mut trie, mut plain) = versions[random.usize(..versions.len())].clone();
            let (other, entries) = if random.bool() {
                versions[random.usize(..versions.len())].clone()
            } else {
                let entry = |_| (keys[random.usize(..keys.len())], random.u32(..9));
                let entries: BTreeMap<u32, u32> = (0..3).map(entry).collect();
                (Trie::from_sorted(&Vec::from_iter(entries.clone())), entries)
            };
            trie.absorb(&other);
            for (key, value) in entries {
                plain.insert(key, value.max(plain.get(&key).copied().unwrap_or(0)));
            }
            assert!(keys.iter().all(|&key| trie.get(key) == plain.get(&key)));
            versions.push((trie, plain));
        }
    }
}
