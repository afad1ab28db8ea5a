use gridsync_launch::{Module, Result};

/// `field` has rows of `width`, which is a multiple of 4 up to 1,024. Their number is a multiple of 8.
pub fn run(module: &Module, field: &[f32], width: usize, steps: u32) -> Result<Vec<f32>> {
    let (mut field, blocks) = (module.device().upload(field)?, field.len() / width / 8);
    let launcher =
        module.kernel(kernels::heat::heat())?.blocks(blocks as u32).threads(width as u32 / 4);
    launcher.launch((&mut field, steps))?;
    field.to_vec()
}

pub fn reference(field: &[f32], width: usize, steps: u32) -> Vec<f32> {
    let len = field.len();
    (0..steps).fold(field.to_vec(), |old, _| {
        let relax = |i: usize| {
            let beside = |columns| old[i - i % width + (i + columns) % width];
            let around = (old[(i + len - width) % len] + old[(i + width) % len])
                + (beside(width - 1) + beside(1));
            around.mul_add(0.24, 0.04 * old[i])
        };
        (0..len).map(relax).collect()
    })
}

#[test]
fn matches_the_reference() -> Result<()> {
    let module = crate::simulated()?;
    for (width, blocks) in [(4, 1), (12, 2), (132, 4)] {
        let field = crate::quantize::noise(width * 8 * blocks);
        assert_eq!(run(&module, &field, width, 9)?, reference(&field, width, 9));
    }
    Ok(())
}
