"""Intervals and tests. The task is the unit, since the runs of one task are not independent."""

from collections.abc import Sequence
from math import sqrt
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # It is slow to load, and a few tasks need none of it.
    import numpy as np
    from numpy.typing import NDArray

RESAMPLES = 10_000
MIN_TASKS = 10
"""With fewer, a bootstrap claims a certainty that it does not have."""
_Z = 1.959963984540054
_CHUNK = 500

Interval = tuple[float, float]


def wilson(share: float, count: int) -> Interval:
    """The 95% score interval."""
    spread = _Z * sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    middle, scale = share + _Z**2 / (2 * count), 1 + _Z**2 / count
    low, high = (middle - spread) / scale, (middle + spread) / scale
    return low if share > 0 else 0.0, high if share < 1 else 1.0


def ratio_intervals(
    tops: Sequence[Sequence[float]], bottoms: Sequence[Sequence[float]]
) -> list[Interval | None]:
    """For each column, the 95% interval of its summed tops over its bottoms. Rows are tasks."""
    if len(tops) < MIN_TASKS:
        return [None] * len(tops[0])
    import numpy as np

    top, bottom = np.hsplit(_resampled_sums(np.hstack([tops, bottoms])), 2)
    enough = np.count_nonzero(bottoms, axis=0) >= MIN_TASKS
    return [
        _middle(t[b > 0] / b[b > 0]) if wanted else None
        for t, b, wanted in zip(top.T, bottom.T, enough, strict=True)
    ]


def paired_bootstrap(differences: Sequence[float]) -> tuple[Interval, float] | None:
    """The 95% interval of the mean difference, and the two-sided p-value for its being zero.

    Where few tasks differ, the bootstrap's own p-value is far too small: 0.01 for four wins in ten
    tasks, which a coin gives one time in eight. So a test that flips their signs must agree.
    """
    if len(differences) < MIN_TASKS:
        return None
    import numpy as np

    means = _resampled_sums(np.array([differences]).T)[:, 0] / len(differences)
    tail = min(np.count_nonzero(means <= 1e-12), np.count_nonzero(means >= -1e-12))
    sizes, counts = np.unique(np.abs(differences), return_counts=True)
    heads = np.random.default_rng(0).binomial(counts, 0.5, size=(RESAMPLES, len(counts)))
    flips = np.count_nonzero(abs((2 * heads - counts) @ sizes) >= abs(sum(differences)) - 1e-9)
    return _middle(means), min(1.0, float(max(2 * (tail + 1), flips + 1) / (RESAMPLES + 1)))


def _resampled_sums(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    import numpy as np

    random, count, sums = np.random.default_rng(0), len(rows), []
    for _ in range(RESAMPLES // _CHUNK):
        drawn = random.integers(count, size=(_CHUNK, count)) + count * np.arange(_CHUNK)[:, None]
        times = np.bincount(drawn.ravel(), minlength=_CHUNK * count).reshape(_CHUNK, count)
        sums.append(times.astype(float) @ rows)
    return np.vstack(sums)


def _middle(values: NDArray[np.float64]) -> Interval:
    import numpy as np

    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)
