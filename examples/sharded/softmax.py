"""A softmax whose rows are sharded across ranks: gridsync on each card, and torch.distributed between them.

    torchrun --nproc-per-node 2 examples/sharded/softmax.py

With no GPU, pass `--backend gloo --width 1000`, and each rank runs on the simulator.
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist

import gridsync


def softmax(kernels: gridsync.Kernels, shard: torch.Tensor, leave_free: int) -> torch.Tensor:
    """This rank's columns of the softmax of each whole row. Only two numbers for each row cross between cards."""
    summaries = shard.new_empty(len(shard), 2)
    gathered = shard.new_empty(dist.get_world_size(), len(shard), 2)
    result = torch.empty_like(shard)
    kernels.summarise(shard, summaries, leave_free=leave_free, wait=False)
    dist.all_gather(list(gathered), summaries)
    kernels.finish(shard, gathered, summaries, result, leave_free=leave_free, wait=False)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", choices=["nccl", "gloo"], default="nccl", help="on gloo, ranks can share a card")
    parser.add_argument("--width", type=int, default=1_000_003, help="the length of a whole row")
    parser.add_argument("--kernels", default=Path(__file__).parent / "kernels", help="the crate, or a built file")
    options = parser.parse_args()

    device, leave_free = torch.device("cpu"), 0
    if torch.cuda.is_available():
        # NCCL's own kernels need multiprocessors too.
        device, leave_free = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()), 8
        torch.cuda.set_device(device)
    kernels = gridsync.load(options.kernels)
    dist.init_process_group(options.backend)
    rank, ranks = dist.get_rank(), dist.get_world_size()

    # Every rank makes the whole array, only so that it can check its own part.
    x = torch.randn(4, options.width, generator=torch.Generator().manual_seed(0)) * 5
    x[0, : options.width * 3 // 4] = -torch.inf
    result = softmax(kernels, x.tensor_split(ranks, 1)[rank].contiguous().to(device), leave_free)
    gridsync.synchronize()
    expected = x.double().softmax(1).tensor_split(ranks, 1)[rank]
    torch.testing.assert_close(result.cpu().double(), expected, rtol=1e-4, atol=0)
    print(f"rank {rank} of {ranks}, on {device} with {options.backend}: {result.shape[1]} columns match")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
