#!/usr/bin/env python3
"""Draws docs/latency.svg from the table in docs/performance.md. Needs matplotlib."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
from picture import save

docs = Path(__file__).resolve().parent.parent / "docs"
table = (docs / "performance.md").read_text()

figure, panels = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
for panel, (case, title) in zip(panels, [("barrier", "Grid barrier"), ("sum", "Sum over the grid")]):
    rows = re.findall(rf"`{case}/(\d+)x256` \| ([\d.]+) \| ([\d.]+) ", table)
    blocks, ours, theirs = zip(*[map(float, row) for row in rows])
    panel.plot(blocks, ours, "o-", label="gridsync")
    panel.plot(blocks, theirs, "s--", label="cooperative groups")
    panel.set(title=title, xlabel="blocks of 256 threads", ylabel="µs a round", xticks=blocks, ylim=0)
    panel.legend()
save(figure, docs / "latency.svg")
