use gridsync_device::Block;

fn numbers(block: Block) {
    block.barrier::<16, 64>();
    block.barrier::<0, 64>();
    block.barrier::<9, 0>();
    block.barrier::<9, 48>();
    block.barrier::<15, 64>();
}

fn main() {
    std::hint::black_box(numbers as fn(Block));
}
