use gridsync_launch::{Device, Result, include_ptx};
use gridsync_sim::Simulator;

fn fold(device: &Device, x: &[u32]) -> Result<Vec<u32>> {
    let kernel = device.load(&include_ptx!("kernels"))?.kernel(kernels::fold())?;
    let mut y = device.zeros(x.len())?;
    kernel.launch((&device.upload(x)?, device.scratch(x.len())?, &mut y))?;
    y.to_vec()
}

fn main() -> Result<()> {
    fold(&Simulator::new().unless_gpu()?, &[1, 2, 3]).map(|y| println!("{y:?}"))
}

#[test]
fn each_square_gains_its_mirror_image() {
    assert_eq!(fold(&Simulator::new().device().unwrap(), &[3; 999]).unwrap(), [18; 999]);
}
