use gridsync_device::{Global, Grid, Max, Shared, kernel, math};

/// A block's bodies. Eight threads share the work of each.
pub const BODIES: usize = 64;
const SLICES: usize = 8;

/// Gravity between all pairs, with a time step that follows the largest acceleration. A body is x, y, z and its
/// mass. The grid has a block for each `BODIES` of them, and their number is a multiple of 512.
#[kernel(threads = 512)]
pub unsafe fn nbody(
    grid: &mut Grid,
    bodies: Global<f32>,
    velocities: Global<f32>,
    steps: u32,
    tile: Shared<[f32; 4], 512>,
    pulls: Shared<[f32; 4], 512>,
) {
    let (block, count) = (grid.block(), bodies.len() / 4);
    let me = block.thread_rank() as usize;
    let (body, slice) = (block.rank() as usize * BODIES + me % BODIES, me / BODIES);
    let mut velocity = velocities.whole_run_or(body, [0.0; 4]);
    for _ in 0..steps {
        let mut own = bodies.whole_run_or(body, [0.0; 4]);
        let mut pull = [0.0f32; 4];
        for start in (0..count).step_by(512) {
            tile.set(me, bodies.whole_run_or(start + me, [0.0; 4]));
            block.sync();
            for j in 0..BODIES {
                let other = tile.get(slice * BODIES + j);
                let d = [0, 1, 2].map(|c| other[c] - own[c]);
                let inverse = math::rsqrt(d.iter().fold(0.01, |sum, x| x.mul_add(*x, sum)));
                let strength = other[3] * inverse * inverse * inverse;
                for c in 0..3 {
                    pull[c] = strength.mul_add(d[c], pull[c]);
                }
            }
            block.sync();
        }
        pulls.set(me, pull);
        block.sync();
        let mut a = [0.0f32; 3];
        if slice == 0 {
            for s in 0..SLICES {
                let part = pulls.get(s * BODIES + me);
                a = [0, 1, 2].map(|c| a[c] + part[c]);
            }
        }
        // Nobody moves a body before all have read it.
        let largest = grid.all_reduce_and_sync(a.iter().map(|a| a * a).sum::<f32>(), Max);
        let dt = 0.01 / largest.sqrt().sqrt();
        if slice == 0 {
            for c in 0..3 {
                velocity[c] = a[c].mul_add(dt, velocity[c]);
                own[c] = velocity[c].mul_add(dt, own[c]);
            }
            bodies.set_run(body, own);
        }
        grid.sync();
    }
    if slice == 0 {
        velocities.set_run(body, velocity);
    }
}

/// For rust-cuda, which lacks `std`'s float methods.
#[allow(dead_code, reason = "in every other build the inherent methods come first")]
trait Methods: math::Float {
    #[inline(always)]
    fn mul_add(self, y: Self, z: Self) -> Self {
        math::fma(self, y, z)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        math::sqrt(self)
    }
}

impl Methods for f32 {}
