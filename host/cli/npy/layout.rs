//! How an array's elements are arranged.

use npyz::Order;

#[derive(Clone, Debug)]
pub struct Layout {
    pub shape: Vec<u64>,
    pub order: Order,
}

impl Layout {
    pub fn vector(len: usize) -> Self {
        Self { shape: vec![len as u64], order: Order::C }
    }

    /// Rearranges elements of this layout so that the last axis varies fastest.
    pub fn make_c_order<T: Copy>(&mut self, values: Vec<T>) -> Vec<T> {
        if std::mem::replace(&mut self.order, Order::C) == Order::C || values.is_empty() {
            return values;
        }
        let from = |mut index: usize| {
            self.shape.iter().rev().fold(0, |from, &extent| {
                let along = index % extent as usize;
                index /= extent as usize;
                from * extent as usize + along
            })
        };
        (0..values.len()).map(|index| values[from(index)]).collect()
    }
}
