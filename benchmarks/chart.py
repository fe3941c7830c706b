"""Draw docs/speed.svg from the tables of docs/benchmarks.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
TABLES = ("Batches\n", "One query a call\n", "Few and many neighbours\n", "Thresholds", "Small and large")
_ROW = re.compile(r"^\| (.+?) \| .+? \| (FAISS|FPSim2|NumKong|USearch).*? \| ([\d.,]+)× \|", re.MULTILINE)


def main() -> None:
    tables = [table for table in (DOCS / "benchmarks.md").read_text().split("\n### ") if table.startswith(TABLES)]
    rows = _ROW.findall("\n".join(tables))[::-1]
    jobs = [f"{job.removesuffix(', one query a call')}  ({peer})" for job, peer, _ in rows]
    ratios = [float(ratio.replace(",", "")) for _, _, ratio in rows]

    figure = Figure(figsize=(10, 0.2 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    axes.barh(jobs, [ratio - 1 for ratio in ratios], left=1, color="#2a6f97")
    for job, ratio in zip(jobs, ratios, strict=True):
        axes.text(1.06 * max(ratio, 1), job, f"{ratio:g}×", va="center", fontsize=7)
    axes.set(xscale="log", xlabel="times as fast as the peer in brackets")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.set_xlim(0.6, 2 * max(ratios))
    axes.margins(y=0.01)
    axes.spines[["top", "right", "left"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bitnear"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
