use gridsync_launch::{Module, Result};

pub fn noise(len: usize) -> Vec<f32> {
    crate::random().take(len).map(|r| r as f32 / 1e9 - 3.0).collect()
}

/// The codes, and the scale by which to multiply them.
pub fn run(module: &Module, x: &[f32]) -> Result<(Vec<i8>, f32)> {
    let device = module.device();
    let (x, mut codes, mut scale) = (device.upload(x)?, device.zeros(x.len())?, device.zeros(1)?);
    module.kernel(kernels::quantize::quantize())?.launch((&x, &mut codes, &mut scale))?;
    Ok((codes.to_vec()?, scale.to_vec()?[0]))
}

pub fn reference(x: &[f32]) -> (Vec<i8>, f32) {
    // In the total order a NaN without a sign is above every number.
    let largest = x.iter().map(|x| x.abs()).max_by(f32::total_cmp).unwrap_or(0.0);
    (x.iter().map(|x| (x / largest * 127.0).round() as i8).collect(), largest / 127.0)
}

#[test]
fn matches_the_reference() -> Result<()> {
    let module = crate::simulated()?;
    let zeros = vec![0.0; 33];
    let halves = vec![127.0, 0.5, -0.5, 2.5, 0.5f32.next_down()];
    let subnormal = vec![1e-44, -1e-44, 0.0];
    let infinite = vec![1.0, f32::NEG_INFINITY];
    for x in [vec![], noise(1), noise(20_011), zeros, halves, subnormal, infinite] {
        assert_eq!(run(&module, &x)?, reference(&x));
    }
    Ok(())
}

#[test]
fn a_nan_reaches_the_scale() -> Result<()> {
    let mut x = noise(3001);
    x[777] = f32::NAN;
    let (codes, scale) = run(&crate::simulated()?, &x)?;
    assert!(scale.is_nan());
    assert_eq!(codes, [0; 3001]);
    Ok(())
}
