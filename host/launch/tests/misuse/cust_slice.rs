//! A `DeviceSlice` does not borrow its buffer.

use gridsync_launch::{Device, cust::memory::DeviceSlice};

fn lend(device: &Device, slice: &mut DeviceSlice<f32>) {
    device.lend::<f32, _>(slice);
}

fn main() {}
