use gridsync_launch::{Device, Result, include_ptx};

fn fold(device: &Device, x: &[u32]) -> Result<Vec<u32>> {
    let kernel = device.load(&include_ptx!("kernels"))?.kernel(kernels::fold())?;
    let mut y = device.zeros(x.len())?;
    kernel.launch((&device.upload(x)?, device.scratch(x.len())?, &mut y))?;
    y.to_vec()
}

fn main() -> Result<()> {
    fold(&Device::gpu()?, &[1, 2, 3]).map(|y| println!("{y:?}"))
}

#[test]
fn each_square_gains_its_mirror_image() {
    let device = gridsync_sim::Simulator::new().device().unwrap();
    assert_eq!(fold(&device, &[1, 2].repeat(500)).unwrap(), [5; 1000]);
}
