"""Draws the cases of `shapes.py` from a seed. As a program, it prints those on arrays, for `./x bench --cases`."""

import argparse
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy
from numpy.random import Generator
from scipy import sparse

FLOATS = ("float16", "bfloat16", "float32", "float64")
TYPES = {"center": FLOATS, "normalize": FLOATS, "softmax": FLOATS, "cumsum": (*FLOATS, "int64")}
FAMILIES = ("grid", "cube", "band", "arrow", "random", "power-law")


class ArrayCase(NamedTuple):
    operation: str
    dtype: str
    rows: int
    width: int
    #: The elements of its allocation before it.
    offset: int

    def __str__(self) -> str:
        return " ".join(map(str, self))


def parser(description: str | None) -> argparse.ArgumentParser:
    it = argparse.ArgumentParser(description=description)
    it.add_argument("seed", type=int)
    it.add_argument("--each", type=int, default=12, help="the cases of each operation")
    it.add_argument("--elements", type=int, default=10**8, help="the most in an array, and 100 times a matrix's rows")
    return it


def _spread(random: Generator, least: int, most: int, count: int) -> list[int]:
    """Evenly in their logarithms, with one in each of `count` stretches, so that no seed leaves out a range."""
    places = (random.permutation(count) + random.random(count)) / count
    return [round(least * (most / least) ** place) for place in places]


def arrays(seed: int, each: int, elements: int) -> Iterator[ArrayCase]:
    """A third of the widths are powers of two, and a quarter of the arrays are views at an offset."""
    for number, (operation, dtypes) in enumerate(TYPES.items()):
        random = numpy.random.default_rng([seed, number])
        for index, size in enumerate(_spread(random, 1, elements, each)):
            by_rows = operation == "softmax" or (operation == "cumsum" and random.random() < 0.5)
            width = _spread(random, 2, max(min(size, 1 << 24), 2), 1)[0] if by_rows else size
            if random.random() < 1 / 3:
                width = 1 << int(math.log2(width))
            offset = int(random.integers(1, 8)) if random.random() < 1 / 4 else 0
            rows = max(size // width, 1) if by_rows else 1
            yield ArrayCase(operation, dtypes[index % len(dtypes)], rows, width, offset)


def _edges(family: str, side: int, random: Generator) -> tuple[numpy.ndarray, numpy.ndarray]:
    nodes = numpy.arange(side)
    if family in ("random", "power-law"):
        ends = side * random.random(8 * side) ** (1 if family == "random" else 6)
        return nodes.repeat(8), ends.astype(int)
    steps = {
        "grid": [1, round(side ** (1 / 2))],
        "cube": [1, round(side ** (1 / 3)), round(side ** (2 / 3))],
        "band": range(1, int(random.integers(2, 20))),
        "arrow": [1],
    }[family]
    ends = [(nodes + step) % side for step in steps] + ([0 * nodes] if family == "arrow" else [])
    return numpy.tile(nodes, len(ends)), numpy.concatenate(ends)


def matrices(seed: int, each: int, elements: int) -> Iterator[tuple[str, sparse.csr_array]]:
    """A weighted graph's Laplacian, plus a little on the diagonal: so each is symmetric and positive definite."""
    random = numpy.random.default_rng([seed, len(TYPES)])
    for index, side in enumerate(_spread(random, 100, max(elements // 100, 100), each)):
        family = FAMILIES[index % len(FAMILIES)]
        edges = _edges(family, side, random)
        weights = sparse.csr_array((1 + random.random(len(edges[0])), edges), (side, side))
        weights += weights.T
        yield f"{family} {side}", sparse.csr_array(sparse.diags_array(weights.sum(1) + 0.01) - weights)


if __name__ == "__main__":
    print(*arrays(**vars(parser(__doc__).parse_args())), sep="\n")
