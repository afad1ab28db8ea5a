use gridsync_launch::{Module, Result};

/// Temperatures, in rows of `width`. The outermost cells are fixed.
pub struct Plate {
    pub cells: Vec<f32>,
    pub width: usize,
}

impl Plate {
    pub fn with_hot_edge(width: usize, height: usize) -> Self {
        let mut cells = vec![0.0; width * height];
        cells[..width].fill(100.0);
        Self { cells, width }
    }
}

/// The final temperatures, and the number of iterations.
pub fn run(module: &Module, plate: &Plate, tolerance: f32, limit: u32) -> Result<(Vec<f32>, u32)> {
    let device = module.device();
    let (mut even, mut odd) = (device.upload(&plate.cells)?, device.upload(&plate.cells)?);
    let mut iterations = device.zeros(1)?;
    module
        .kernel(kernels::jacobi::jacobi())?
        .at_most_blocks(device.info().multiprocessors)
        .launch((&mut even, &mut odd, plate.width, tolerance, limit, &mut iterations))?;
    let iterations = iterations.to_vec()?[0];
    let cells = if iterations % 2 == 0 { even } else { odd };
    Ok((cells.to_vec()?, iterations))
}

pub fn reference(plate: &Plate, tolerance: f32, limit: u32) -> (Vec<f32>, u32) {
    let (mut cells, width) = (plate.cells.clone(), plate.width);
    for iteration in 1..=limit {
        let old = cells.clone();
        for row in 1..old.len() / width - 1 {
            for i in row * width + 1..(row + 1) * width - 1 {
                cells[i] = (old[i - 1] + old[i + 1] + old[i - width] + old[i + width]) / 4.0;
            }
        }
        if cells.iter().zip(&old).all(|(new, old)| (new - old).abs() <= tolerance) {
            return (cells, iteration);
        }
    }
    (cells, limit)
}

#[test]
fn matches_the_reference() -> Result<()> {
    let module = crate::simulated()?;
    for (width, height) in [(37, 31), (3, 3), (1, 5), (5, 2)] {
        let plate = Plate::with_hot_edge(width, height);
        for limit in [0, 3, 4, 1000] {
            assert_eq!(run(&module, &plate, 0.5, limit)?, reference(&plate, 0.5, limit));
        }
    }
    Ok(())
}

#[test]
fn nan_never_converges() -> Result<()> {
    let plate = Plate { cells: vec![f32::NAN; 9], width: 3 };
    assert_eq!(run(&crate::simulated()?, &plate, 0.5, 5)?.1, 5);
    Ok(())
}
