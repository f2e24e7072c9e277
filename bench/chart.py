# /// script
# dependencies = ["matplotlib==3.11.2"]
# ///
"""Draws a run's speed-ups: pipx run bench/chart.py SAMPLES.json CHART.svg."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import matplotlib.pyplot as plt

RIVALS = ("delta-rs", "hudi-rs", "spark")
COLOURS = {"load": "#9db4c0", "upsert": "#14577a", "delete": "#e09f3e"}


def speedups(samples_path: Path) -> dict[str, dict[str, float]]:
    """The fastest rival's median time over Weir's, by scenario and operation."""
    times: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for sample in json.loads(samples_path.read_text()):
        times[sample["Scenario"], sample["Op"]][sample["Writer"]].append(sample["Seconds"])
    ratios: dict[str, dict[str, float]] = defaultdict(dict)
    for (scenario, op), writers in times.items():
        rival = min(median(seconds) for name, seconds in writers.items() if name.startswith(RIVALS))
        ratios[scenario][op] = rival / median(writers["weir"])
    return ratios


def rivals_in(samples_path: Path) -> str:
    """The rivals that took part, for the chart to name."""
    writers = {sample["Writer"] for sample in json.loads(samples_path.read_text())}
    names = [rival for rival in RIVALS if rival in writers]
    return names[0] if len(names) == 1 else "the fastest of " + ", ".join(names)


def draw(ratios: dict[str, dict[str, float]], rivals: str, chart_path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "weir", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7, 0.42 * len(ratios) + 0.8), layout="constrained")
    for i, (op, colour) in enumerate(COLOURS.items()):
        rows = [row + 0.27 * (i - 1) for row in range(len(ratios))]
        bars = axes.barh(rows, [r[op] for r in ratios.values()], 0.26, color=colour, label=op)
        axes.bar_label(bars, fmt="%.1fx", padding=2, fontsize=8)
    for bar in (1, 2):
        axes.axvline(bar, color="grey", linewidth=0.6, linestyle="--", zorder=0)
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.set_ylim(len(ratios) - 0.5, -0.5)
    axes.set_xlabel(f"Copy-on-write: times as fast as {rivals}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(chart_path, metadata={"Date": None})


if __name__ == "__main__":
    samples, chart = map(Path, sys.argv[1:])
    draw(speedups(samples), rivals_in(samples), chart)
