"""The papers' four pictures, drawn from a study."""

import io
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bitnear.arguments import one_of
from bitnear.errors import InvalidInput
from bitnear.measures.measure import MEASURES
from bitnear.measures.properties import uses_beta
from bitnear.studies.bayes import read_features
from bitnear.studies.study_results import BayesError, Curves, Entropy, Evaluation, Score

# Each format, less the metadata that would make one drawing differ from the next.
_FORMATS: dict[str, dict[str, None]] = {"svg": {"Date": None}, "png": {}, "pdf": {"CreationDate": None}}

_BLUE = "#2563eb"
_COLOURS = "#2563eb #0891b2 #dc2626 #9333ea #78716c #16a34a #ea580c #ca8a04 #db2777 #0f172a #92400e #65a30d".split()  # noqa: SIM905
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bitnear",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
}
_DRAWING = threading.Lock()  # matplotlib's settings and fonts are shared by all threads


def plot(
    study: Curves | Evaluation | Entropy | BayesError,
    format: str = "svg",
    *,
    candidates: Iterable[Iterable[float]] = (),
) -> bytes:
    """A picture as `svg`, `png` or `pdf`.

    Entropy curves give Figure 1a of Zhang and Srihari, an evaluation their Figure 1b, and an entropy its histogram.
    A Bayes error gives the features that would not lower it, as Duin et al. draw them, with any `candidates` marked.
    """
    one_of("the picture's format", format, _FORMATS)
    with _DRAWING, matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(7.2, 4.2), layout="constrained")
        axes = figure.add_subplot()
        match study:
            case Curves():
                _draw_curves(axes, study)
            case Evaluation():
                _draw_accuracy(axes, study)
            case Entropy():
                _draw_histogram(axes, study)
            case BayesError():
                _draw_region(axes, study, read_features("candidates", candidates))
            case _:
                raise InvalidInput(f"there is no picture of a {type(study).__name__}")
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
        picture = io.BytesIO()
        figure.savefig(picture, format=format, dpi=150, metadata={"Title": axes.get_title("left"), **_FORMATS[format]})
    return picture.getvalue()


def _draw_line(axes: Axes, measure: str, betas: Sequence[float], values: Sequence[float]) -> None:
    """A measure keeps its colour in every picture. Dashes start out of step, so that lines which coincide both show."""
    number = MEASURES.index(measure)
    axes.plot(
        *zip(*sorted(zip(betas, values, strict=True)), strict=True),
        label=measure,
        color=_COLOURS[number],
        linestyle="-" if uses_beta(measure) and measure != "rogers_tanimoto_a" else (3 * number, (3, 3)),
        linewidth=1.5,
        marker="o" if len(betas) == 1 else "",
    )
    axes.set_xlabel("β, the weight of 0-0 matches")


def _setting(study: Entropy | Score) -> str:
    return f"{study.measure} at β = {study.beta:g}" if uses_beta(study.measure) else study.measure


def _population(study: Curves | Entropy) -> str:
    if study.pairs is None:
        return f"all pairs of {study.bits:,}-bit vectors"
    return f"{study.pairs:,} pairs of stored vectors"


def _draw_curves(axes: Axes, study: Curves) -> None:
    for curve in study.curves:
        _draw_line(axes, curve.measure, curve.betas, curve.entropies)
    axes.set(title=f"Entropy of the distances of {_population(study)}", ylabel="entropy (nats)")


def _draw_accuracy(axes: Axes, study: Evaluation) -> None:
    for measure in dict.fromkeys(score.measure for score in study):
        scores = [score for score in study if score.measure == measure]
        _draw_line(axes, measure, [score.beta for score in scores], [score.accuracy for score in scores])
    best = study.best
    reach = [[best.accuracy - best.low], [best.high - best.accuracy]]
    axes.errorbar(best.beta, best.accuracy, reach, fmt="o", color="black", capsize=3, label="best, 95% interval")

    # A few hopeless settings would flatten the rest, so the axis is logarithmic in the error.
    floor = 1 / best.total
    axes.set_yscale(
        "function", functions=(lambda y: -np.log(np.maximum(1 - y, 0) + floor), lambda t: 1 + floor - np.exp(-t))
    )
    least, most = min(best.low, *(score.accuracy for score in study)), best.high
    if 1 - least > 4 * (1 - most):
        ticks = 1 - np.append(np.outer(10.0 ** np.arange(0, -6, -1), [1, 0.5, 0.3, 0.2]), 0)
        axes.set_yticks([tick for tick in ticks if least <= tick <= most and not 0 < 1 - tick < floor])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    tests = f"{best.total:,} rows, each left out" if study.leave_one_out else f"{best.total:,} test vectors"
    verdict = f"Best: {_setting(best)}, {best.accuracy:.1%} ({best.low:.1%} to {best.high:.1%})"
    axes.set(title=f"Accuracy of {study.k}-NN on {tests}.\n{verdict}", ylabel="accuracy")


def _draw_histogram(axes: Axes, study: Entropy) -> None:
    edges = np.arange(study.bins + 2) * study.bin_width
    axes.stairs(study.histogram, edges, fill=True, color=_BLUE)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(
        title=f"Distances of {_population(study)}: {study.entropy:.2f} nats",
        xlabel=f"distance by {_setting(study)}",
        ylabel="share of the pairs",
        xlim=(0, edges[-1]),
    )


def _draw_region(axes: Axes, study: BayesError, candidates: list[tuple[float, float]]) -> None:
    # The corners off the diagonal are where one ratio of a feature is α_L and the other α_S.
    low, inverse_high = study.alpha_l, 1 / study.alpha_s if study.alpha_s else 0
    span = 1 - low * inverse_high
    p, q = ((1 - low) / span, (1 - inverse_high) / span) if span else (0.5, 0.5)
    corners = [(0, 0), (p, p * inverse_high), (1, 1), (q * low, q)]
    axes.fill(*zip(*corners, strict=True), facecolor="#bfdbfe", edgecolor=_BLUE, label="no improvement")
    if candidates:
        p_a, p_b = zip(*candidates, strict=True)
        axes.scatter(p_a, p_b, s=18, color="black", zorder=3, clip_on=False, label="candidates")
    axes.set(
        title=f"Features that leave the error at {study.upper:.4g}",
        xlabel="probability of a 1 in class A",
        ylabel="probability of a 1 in class B",
        xlim=(0, 1),
        ylim=(0, 1),
        aspect="equal",
    )
