"""The names and whole call chains of perfwatchctl record, on a program without frame pointers."""

import json
import subprocess

import pytest

from harness.programs import WORKLOADS

SPLIT = str(WORKLOADS / "split")


def record(client, *flags):
    result = client.run(
        "record", "-e", "cpu-clock", "-F", "499", "--json", *flags, "--", SPLIT, "split", "0.5"
    )
    assert result.returncode == 0, result.stderr
    *lines, summary = map(json.loads, result.stdout.splitlines())
    samples = [line for line in lines if line["type"] == "sample"]
    assert len(samples) == summary["samples"] > 150
    return samples, lines


def test_samples_are_named_even_with_the_sampler_off(start_daemon):
    samples, _ = record(start_daemon("--sample-hz", "0").client)
    symbols = [sample["symbol"] for sample in samples]
    assert symbols.count("heavy") / len(symbols) == pytest.approx(0.75, abs=0.1)
    assert symbols.count("light") / len(symbols) == pytest.approx(0.25, abs=0.1)


def test_call_chains_reach_main(client, needs):
    needs("nm")
    flags = ("--fields", "time,ip,object,callchain", "--user-regs", "sp", "--records", "mmap,exit")
    samples, lines = record(client, *flags)
    ours = [sample for sample in samples if sample["stack"][0] in ("heavy", "light")]
    assert len(ours) > 0.9 * len(samples)
    assert [line["time"] for line in lines if "time" in line] == sorted(
        line["time"] for line in lines if "time" in line
    )

    mapping = next(line for line in lines if line.get("path") == SPLIT)
    bias = int(mapping["start"], 16) - mapping["offset"]
    table = subprocess.check_output(["nm", "-S", SPLIT], text=True).splitlines()
    start, size = (int(word, 16) for row in table if row.endswith(" main") for word in row.split()[:2])
    for sample in ours:
        assert sample["object"] == SPLIT and sample["callchain"][0] == sample["ip"]
        assert int(sample["user_regs"]["sp"], 16) > bias
        assert "[cut short]" not in sample["stack"]
        assert 0 <= int(sample["callchain"][sample["stack"].index("main")], 16) - bias - start < size
