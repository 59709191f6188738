"""What a released version wrote still opens whole, and its options and JSON keys are still there."""

import json

import pytest

from harness import dntrace, outside
from saved import DATA, VIEWS, output, unpack

OURS = [str(archive.relative_to(DATA)) for archive in sorted(DATA.glob("format-*/*.zip"))]
COUNTS = {"gc": "count", "exceptions": "count", "alloc": "samples", "jit": "count", "topN": "stacks"}


def key_paths(value, prefix=""):
    """Every key, with the keys above it. All the items of a list, and all the levels of a tree, share theirs."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, prefix)}
    if not isinstance(value, dict):
        return set()
    paths = set()
    for key, item in value.items():
        path = prefix if key == "children" and prefix.endswith(".children") else f"{prefix}.{key}"
        paths |= {path} | key_paths(item, path)
    return paths


def find(name):
    return outside(name) if name.startswith("released/") else DATA / name


@pytest.mark.parametrize("name", [*OURS, "released/format-1/shop.zip", "released/format-1/sampled.zip"])
def test_a_trace_opens_whole_with_its_counts_and_keys(name, tmp_path):
    trace = unpack(find(name), tmp_path)
    for view in VIEWS:
        then = json.loads((tmp_path / f"{view}.json").read_text())
        result = dntrace("report", trace, view, "--json")
        assert result.returncode == 0 and "incomplete" not in result.stderr, result.stderr
        now = json.loads(result.stdout)
        assert key_paths(then) <= key_paths(now), view
        if view == "summary":
            assert now["complete"] and sum(now["events"].values()) > 0
            for key in "events", "profiles", "lost", "stacks", "settings", "duration_ms":
                assert now[key] == then[key], key
            runtime_samples = now["events"].get("Microsoft-DotNETCore-SampleProfiler/ThreadSample")
        elif view == "topN" and runtime_samples:
            # The first release took some waits for CPU time. Every sample still has to be in the thread time.
            everything = json.loads(output("report", trace, "--view", "thread-time", "--idle", "--json"))
            assert 0 < now["stacks"] <= then["stacks"] and everything["stacks"] == runtime_samples
        elif view in COUNTS:
            assert now[COUNTS[view]] == then[COUNTS[view]], view
    assert len(output("script", trace, "--json").splitlines()) == sum(
        json.loads((tmp_path / "summary.json").read_text())["events"].values())


@pytest.mark.parametrize("name", ["format-1/options.json", "released/format-1/options.json"])
def test_every_option_is_still_accepted(name):
    for verb, options in json.loads(find(name).read_text()).items():
        assert "Usage" in output(verb, *(word for option in options for word in (option, "x")), "--help")
        assert "has no option" in dntrace(verb, "--never-released", "x", "--help").stderr
