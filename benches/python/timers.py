"""The ways to time a step. Each gives a timer, which gives microseconds."""

import statistics
import time
from collections.abc import Callable

import torch

Step = Callable[[], object]
Timer = Callable[[], float]


def in_turn(timers: list[Timer], times: int = 15) -> list[float]:
    """The median of each timer. They alternate, so that a drift of the clocks falls on all alike."""
    samples = [[timer() for timer in timers] for _ in range(times + 1)]
    return [statistics.median(column) for column in zip(*samples[1:], strict=True)]


def host_timer(step: Step, calls: int = 200) -> Timer:
    """The host's microseconds for a call. So few are queued that none waits for the card."""

    def timer() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            step()
        return (time.perf_counter() - start) * 1e6 / calls

    return timer


def clock_timer(step: Step) -> Timer:
    """The time from a call to the end of all its work."""

    def whole() -> None:
        step()
        torch.cuda.synchronize()

    return host_timer(whole, 1)


def event_timer(launch: Step, rounds: int) -> Timer:
    """The card's microseconds for one of the `rounds` that `launch` queues on the current stream."""

    def timer() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # The first launch covers the time that the host takes to queue the second.
        launch()
        start.record()
        launch()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1e3 / rounds

    return timer


def graph_timer(step: Step, calls: int = 100) -> Timer:
    """The card's microseconds for a call, in a graph of many."""
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            step()
    return event_timer(graph.replay, calls)
