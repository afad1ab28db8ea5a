use std::collections::VecDeque;

use gridsync_launch::{Module, Result};
use kernels::bfs::UNREACHED;

/// A directed graph in compressed sparse rows.
pub struct Graph {
    offsets: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
    /// Each vertex has fewer than `degrees` edges, to anywhere.
    pub fn random(vertices: u32, degrees: u32) -> Self {
        let mut random = crate::random();
        let (mut offsets, mut targets) = (vec![0], vec![]);
        for v in 0..vertices {
            let degree = (v + 1) % degrees;
            targets.extend(random.by_ref().take(degree as usize).map(|r| r % vertices));
            offsets.push(targets.len() as u32);
        }
        Self { offsets, targets }
    }

    fn vertices(&self) -> usize {
        self.offsets.len() - 1
    }
}

/// Each vertex's distance from `source`, or [`UNREACHED`].
pub fn run(module: &Module, graph: &Graph, source: u32) -> Result<Vec<u32>> {
    let device = module.device();
    let (offsets, targets) = (device.upload(&graph.offsets)?, device.upload(&graph.targets)?);
    let (queue, tail) = (device.scratch(graph.vertices())?, device.scratch(1)?);
    let mut levels = device.zeros(graph.vertices())?;
    let kernel = module.kernel(kernels::bfs::bfs())?.at_most_blocks(device.info().multiprocessors);
    kernel.launch((&offsets, &targets, source, queue, tail, &mut levels))?;
    levels.to_vec()
}

pub fn reference(graph: &Graph, source: u32) -> Vec<u32> {
    let mut levels = vec![UNREACHED; graph.vertices()];
    levels[source as usize] = 0;
    let mut queue = VecDeque::from([source as usize]);
    while let Some(v) = queue.pop_front() {
        for edge in graph.offsets[v]..graph.offsets[v + 1] {
            let w = graph.targets[edge as usize] as usize;
            if levels[w] == UNREACHED {
                levels[w] = levels[v] + 1;
                queue.push_back(w);
            }
        }
    }
    levels
}

#[test]
fn matches_the_reference() -> Result<()> {
    let module = crate::simulated()?;
    for (vertices, degrees, source) in [(1, 1, 0), (9, 1, 4), (301, 4, 2), (5003, 9, 7)] {
        let graph = Graph::random(vertices, degrees);
        assert_eq!(run(&module, &graph, source)?, reference(&graph, source));
    }
    Ok(())
}
