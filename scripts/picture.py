"""Saves a matplotlib figure. As SVG it is small, and the same on every run."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
from matplotlib.figure import Figure

SVG = "{http://www.w3.org/2000/svg}"
ElementTree.register_namespace("", SVG[1:-1])
ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")


def _shapes(group: ElementTree.Element) -> Iterator[ElementTree.Element]:
    """What a group draws. matplotlib's own groups only give names, unless they clip or move their members."""
    for child in group:
        if child.tag == SVG + "g" and set(child.attrib) <= {"id"}:
            yield from _shapes(child)
        elif child.tag != SVG + "metadata":
            yield child


def compact(text: str) -> str:
    """The same picture, with a line for each shape, and one path for neighbours of one style."""
    root, kept = ElementTree.fromstring(re.sub(r"\s+", " ", text).replace("> <", "><")), []
    for shape in _shapes(root):
        if kept and "d" in shape.attrib and {**kept[-1].attrib, "d": ""} == {**shape.attrib, "d": ""}:
            kept[-1].attrib["d"] += shape.attrib["d"]
        else:
            kept.append(shape)
            shape.tail = "\n"
    root[:], root.text = kept, "\n"
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def save(figure: Figure, path: Path) -> None:
    if path.suffix.lower() != ".svg":
        return figure.savefig(path)
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gridsync"}):
        figure.savefig(text, format="svg")
    path.write_text(compact(text.getvalue()), encoding="utf-8")
