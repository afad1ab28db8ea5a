#!/usr/bin/env python3
"""Fails if a file imports from a floor above its own, or if files import each other."""

import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from imports import Crate, Import

#: Each crate's floors, lowest first: folders, or files without `.rs`. Other files are checked for circles alone.
FLOORS = {
    "gpu/device/src": [
        "abi tuning",
        "instr",
        "ops print",
        "memory",
        "wait",
        "protocols",
        "scopes",
        "patterns",
        "entry",
    ],
    "host/sim/src": ["report", "memory", "race", "instr", "exec"],
    "host/launch/src": ["driver", "interop"],
}


def describe(it: Import) -> str:
    return f"{it.file}:{it.line} takes `{it.name}` from {it.target}"


def climbs(imports: list[Import], floors: list[str]) -> Iterator[str]:
    heights = {name: height for height, floor in enumerate(floors) for name in floor.split()}
    first = {(it.file, it.target): it for it in reversed(imports)}
    for it in sorted(first.values()):
        low, high = (file.parts[0].removesuffix(".rs") for file in (it.file, it.target))
        if low in heights and heights.get(high, 0) > heights[low]:
            yield f"{describe(it)}, but `{high}` is above `{low}`"


def circles(imports: list[Import]) -> Iterator[str]:
    """The shortest circle through each file that is on one."""
    edges: dict[Path, dict[Path, Import]] = {}
    for it in imports:
        if not it.passes_on:
            edges.setdefault(it.file, {}).setdefault(it.target, it)
    reported: set[frozenset[Import]] = set()
    for start in edges:
        routes, reached = deque([it] for it in edges[start].values()), set()
        while routes:
            route = routes.popleft()
            end = route[-1].target
            if end == start:
                if frozenset(route) not in reported:
                    reported.add(frozenset(route))
                    yield "files import each other:" + "".join(f"\n    {describe(it)}" for it in route)
                break
            if end not in reached:
                reached.add(end)
                routes.extend([*route, it] for it in edges.get(end, {}).values())


def faults(source: Path, floors: list[str]) -> list[str]:
    imports = sorted(Crate(source).imports())
    return [*climbs(imports, floors), *circles(imports)]


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2]
    found = [f"{crate}: {fault}" for crate, floors in FLOORS.items() for fault in faults(root / crate, floors)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
