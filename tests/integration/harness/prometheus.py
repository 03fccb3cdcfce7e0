"""Reads the Prometheus text format."""

import re

from .daemon import Daemon

_SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')

# The metric's name, then the values of its labels in the order of the labels' names.
Series = tuple[str, ...]


def parse(text: str) -> dict[Series, float]:
    samples: dict[Series, float] = {}
    for line in text.split("\n"):
        if not line or line.startswith("#"):
            continue
        match = _SAMPLE.fullmatch(line)
        assert match, f"not a sample: {line!r}"
        labels = sorted(_LABEL.findall(match[2] or ""))
        series = (match[1], *(re.sub(r'\\(["\\])', r"\1", value) for _, value in labels))
        assert series not in samples, f"{series} appears twice"
        samples[series] = float(match[3])
    return samples


def scrape(daemon: Daemon) -> dict[Series, float]:
    reply = daemon.get("/metrics")
    assert reply.status == 200, reply.body
    return parse(reply.text)
