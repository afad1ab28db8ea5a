use gridsync_device::{Block, Cluster, Mbarrier, Mbarriers, pipeline::{Consumer, Producer}};

fn count_without_an_id(block: Block) {
    block.barrier::<64>();
}

fn mbarrier_before_init(room: Mbarriers<1>) {
    room.arrive();
}

fn remote_arrive_at_block_scope(barrier: Mbarrier, cluster: &Cluster) {
    barrier.arrive_at(cluster, 1);
}

fn producer_receives(producer: &mut Producer<f32, 2>) {
    producer.receive();
}

fn consumer_acquires(consumer: &mut Consumer<f32, 2>) {
    consumer.acquire();
}

fn main() {}
