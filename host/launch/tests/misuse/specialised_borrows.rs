use gridsync_device::{Block, Mbarrier, Mbarriers, WarpGroup, pipeline::Consumer};

fn init_twice(block: Block, room: Mbarriers<1>) {
    room.init(block, [1]);
    room.init(block, [1]);
}

fn token_used_twice(mut barrier: Mbarrier) {
    let token = barrier.arrive();
    barrier.wait_for(token);
    barrier.wait_for(token);
}

fn used_after_invalidation(block: Block, barrier: Mbarrier) {
    barrier.invalidate(block);
    barrier.arrive();
}

fn tile_kept_past_the_next(consumer: &mut Consumer<f32, 2>) {
    let _both = (consumer.receive(), consumer.receive());
}

fn group_outlives_its_split(block: Block) {
    let _group: &WarpGroup = block.warp_groups_of(2, |group| group);
}

fn main() {}
