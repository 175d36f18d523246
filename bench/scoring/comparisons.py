"""Which pairs of models are compared, and what is concluded."""

from collections.abc import Mapping
from itertools import combinations
from typing import Literal

import numpy as np

from bench.metrics.bootstrap import ALPHA, MIN_IMAGES, Draws, holm, paired_difference
from bench.records.results import Comparison
from bench.scoring.masking import masked_parts

LOWER_IS_BETTER = {"mae": True, "ap50": False, "miou": False}
"""The metrics that are compared: one for counters, one for detectors, one for segmenters."""


def family(losses: Mapping[str, float], roles: Mapping[str, str]) -> list[tuple[str, str]]:
    """The pairs worth testing, since each further pair weakens the verdict on all of them.

    All unmasked models meet each other. A masked one is nearly its counter, so it meets only
    that counter, unless it leads: then it meets every rival.
    """
    counter_of = {n: p[0] for n in losses if (p := masked_parts(n)) and p[0] in losses}
    rivals = [name for name in losses if roles[name] == "model"]
    leader = min(rivals, key=losses.__getitem__, default=None)

    def wanted(first: str, second: str) -> bool:
        if counter_of.get(first) == second or counter_of.get(second) == first:
            return True
        if "oracle" in (roles[first], roles[second]):
            return False
        return leader in (first, second) or not counter_of.keys() & {first, second}

    return [pair for pair in combinations(losses, 2) if wanted(*pair)]


def compare(
    draws: Mapping[str, Draws],
    roles: Mapping[str, str],
    *,
    metric: str,
    level: str,
    images: int,
    units: int,
) -> list[Comparison]:
    """One family of paired differences, from each model's draws of one metric on one level."""
    sign = 1 if LOWER_IS_BETTER[metric] else -1
    losses = {name: sign * float(each[0]) for name, each in draws.items() if np.isfinite(each[0])}
    found = {(a, b): paired_difference(draws[a], draws[b], units) for a, b in family(losses, roles)}
    raw = {k: d.p_value for k, d in found.items() if d.p_value is not None and images >= MIN_IMAGES}
    corrected = dict(zip(raw, holm(list(raw.values())), strict=True))
    comparisons = []
    for pair, difference in found.items():
        verdict: Literal["first", "second", "noise"] | None = None
        if pair in corrected and difference.interval:
            low, high = difference.interval
            clear = corrected[pair] < ALPHA and not low <= 0 <= high
            verdict = ("first" if sign * difference.value < 0 else "second") if clear else "noise"
        comparisons.append(
            Comparison(
                first=pair[0],
                second=pair[1],
                level=level,
                metric=metric,
                images=images,
                difference=difference.value,
                interval=difference.interval,
                p_value=corrected.get(pair),
                verdict=verdict,
            )
        )
    return comparisons
