use gridsync_device::{Grid, Input, Output, Relaxed, Shared, Sum, kernel};

pub const CLUSTERS: usize = 8;
/// The bytes in a point.
pub const FEATURES: usize = 16;
/// For each cluster, the sum of each feature over its points, and then their number.
const TOTALS: usize = CLUSTERS * (FEATURES + 1);

/// Lloyd's algorithm, for `rounds` rounds or until nothing moves. The centres start as the first points, of
/// which there are at least `CLUSTERS` and fewer than 2²⁴. A cluster that loses all its points stays where it is.
#[kernel]
pub unsafe fn kmeans(
    grid: &mut Grid,
    points: Input<u8>,
    result: Output<f32>,
    rounds: u32,
    centres: Shared<f32, { CLUSTERS * FEATURES }>,
    totals: Shared<u32, TOTALS>,
) {
    let block = grid.block();
    for i in block.indices(centres.len()) {
        centres.set(i, points.get(i).into());
    }
    for _ in 0..rounds {
        for i in block.indices(TOTALS) {
            totals.set(i, 0);
        }
        block.sync();
        for index in grid.indices(points.len() / FEATURES) {
            let point = points.run::<FEATURES>(index, 0);
            let totals = totals.row(nearest(point, |i| centres.get(i)), FEATURES + 1);
            for i in 0..FEATURES {
                totals.atomic(i).add(point[i].into(), Relaxed);
            }
            totals.atomic(FEATURES).add(1, Relaxed);
        }

        // Each block has added up its own points. Now each has the totals of all.
        grid.all_reduce_vector(*totals, Sum);

        let mut moved = 0;
        for i in block.indices(centres.len()) {
            let totals = totals.row(i / FEATURES, FEATURES + 1);
            if totals.get(FEATURES) > 0 {
                let mean = totals.get(i % FEATURES) as f32 / totals.get(FEATURES) as f32;
                moved += u32::from(mean != centres.get(i));
                centres.set(i, mean);
            }
        }
        // Every block has the same centres, so all stop together.
        if block.all_reduce(moved, Sum) == 0 {
            break;
        }
    }
    block.sync();
    result.fill(|i| centres.get(i));
}

/// The cluster whose centre is nearest to `point`, where `centres` gives their features, one after another.
#[inline(always)]
pub fn nearest(point: [u8; FEATURES], centres: impl Fn(usize) -> f32) -> usize {
    let (mut best, mut least) = (0, f32::INFINITY);
    for cluster in 0..CLUSTERS {
        let mut distance = 0.0;
        for i in 0..FEATURES {
            let gap = f32::from(point[i]) - centres(cluster * FEATURES + i);
            distance = gridsync_device::math::fma(gap, gap, distance);
        }
        if distance < least {
            (best, least) = (cluster, distance);
        }
    }
    best
}
