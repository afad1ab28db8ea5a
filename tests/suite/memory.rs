//! Buffers, shared memory and arithmetic.

use crate::{Rig, cases, rig::uniform};
use anyhow::Result;
use approx::assert_ulps_eq;
use gridsync_test_kernels::memory::*;

cases! {
    Both: shared_arrays_are_distinct, vectors_cross_a_barrier, arithmetic_matches_the_host, lanes_exchange_values, long_runs_are_filled_to_the_end,
        a_pool_zeroes_what_it_gives_again;
}

fn a_pool_zeroes_what_it_gives_again(rig: &Rig) -> Result<()> {
    let pooled = rig.device.pooled();
    for len in [0, 1, 1000, 300_001] {
        assert_eq!(pooled.upload(&vec![7u32; len])?.to_vec()?, vec![7; len]);
        assert_eq!(pooled.zeros::<u32>(len)?.to_vec()?, vec![0; len]);
    }
    // More than it keeps spare, and twice, so that some are used again. No two may share memory.
    for _ in 0..2 {
        let contents = |number: u32| vec![number; 1 + 7 * number as usize];
        let buffers = Vec::from_iter((0..80).map(|number| pooled.upload(&contents(number))));
        for (number, buffer) in (0..).zip(buffers) {
            assert_eq!(buffer?.to_vec()?, contents(number));
        }
    }
    Ok(())
}

fn shared_arrays_are_distinct(rig: &Rig) -> Result<()> {
    // More blocks than are resident, and more dynamic memory than a block gets by default.
    let (blocks, bytes) = (rig.size(3000, 20), 50 << 10);
    let mut out = rig.device.zeros(blocks as usize * 64)?;
    rig.shaped(shared_arrays(), blocks, 64)?.dynamic_shared(bytes).launch((&mut out,))?;
    for (rank, seen) in (0u32..).zip(out.to_vec()?) {
        let next = (rank + 1) % 64;
        let tag = 1000 * (rank / 64) + next;
        assert_eq!(seen, [tag, tag + 100, next, tag + 200, bytes as u32 / 16]);
    }
    Ok(())
}

fn vectors_cross_a_barrier(rig: &Rig) -> Result<()> {
    let values: Vec<u32> = (0..4 * rig.size(100_003, 1003)).collect();
    let (mut through, mut y) = (rig.device.zeros(values.len())?, rig.device.zeros(values.len())?);
    let launcher = rig.shaped(vector_reverse(), rig.blocks(), 64)?;
    launcher.launch((&rig.device.upload(&values)?, &mut through, &mut y))?;
    assert!(y.to_vec()?.chunks(4).eq(values.chunks(4).rev()));
    Ok(())
}

fn arithmetic_matches_the_host(rig: &Rig) -> Result<()> {
    let edges =
        [0.0, -800.0, 800.0, 0.5, -2.5, 0.5f64.next_down(), 0.5f32.next_down().into(), 8_388_609.0];
    let x: Vec<f64> = uniform(500, -0.5).map(|u| u * 160.0).chain(edges).collect();
    let (mut narrow, mut wide) = (rig.device.zeros(x.len())?, rig.device.zeros(x.len())?);
    rig.kernel(arithmetic())?.blocks(2).launch((
        &rig.device.upload(&x)?,
        &mut narrow,
        &mut wide,
    ))?;
    for ((&x, narrow), wide) in x.iter().zip(narrow.to_vec()?).zip(wide.to_vec()?) {
        let y = x as f32;
        assert!(if x < 0.0 {
            narrow[0].is_nan() && wide[0].is_nan()
        } else {
            (narrow[0], wide[0]) == (y.sqrt(), x.sqrt())
        });
        assert_eq!((narrow[1], wide[1]), (y.mul_add(y, -(y * y)), x.mul_add(x, -(x * x))));
        assert_ulps_eq!(narrow[2], y.exp(), epsilon = 0.0, max_ulps = 2);
        assert_ulps_eq!(wide[2], x.exp(), epsilon = 0.0, max_ulps = 2);
        if x > 0.0 {
            assert_ulps_eq!(narrow[3], y.ln(), epsilon = 0.0, max_ulps = 2);
            assert_ulps_eq!(wide[3], x.ln(), epsilon = 0.0, max_ulps = 2);
        }
        assert_eq!(narrow[4..], [y.floor(), y.ceil(), y.round()]);
        assert_eq!(wide[4..], [x.floor(), x.ceil(), x.round()]);
    }
    Ok(())
}

fn long_runs_are_filled_to_the_end(rig: &Rig) -> Result<()> {
    let (x, mut y) =
        (rig.device.upload(&(0..1003).collect::<Vec<u32>>())?, rig.device.zeros(1003)?);
    rig.shaped(to_bytes(), 1, 20)?.launch((&x, &mut y))?;
    assert_eq!(y.to_vec()?, (0..1003).map(|i| i as u8).collect::<Vec<_>>());
    Ok(())
}

fn lanes_exchange_values(rig: &Rig) -> Result<()> {
    let mut out = rig.device.zeros(37)?;
    rig.shaped(warp_exchanges(), 1, 37)?.launch((&mut out,))?;
    for (rank, seen) in (0u64..).zip(out.to_vec()?) {
        let (next, odd) = if rank < 32 {
            ((rank + 1) % 32, 0xaaaa_aaaa)
        } else {
            (32 + (rank - 31) % 5, 0b01010)
        };
        let (up, down) = (
            if rank % 32 < 2 { rank } else { rank - 2 },
            if matches!(rank, 30 | 31 | 35 | 36) { rank } else { rank + 2 },
        );
        assert_eq!(seen, [next << 33, odd, next, up, down]);
    }
    Ok(())
}
