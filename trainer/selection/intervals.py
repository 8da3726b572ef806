"""Equal intervals of channels, which the interval selectors keep or drop whole."""

from typing import Literal

import numpy as np

from spectroscopy.arrays import Indices

Leftover = Literal["first", "last"]


def interval_of(channels: int, intervals: int, leftover: Leftover = "first") -> Indices:
    """Each channel's interval. There are never more intervals than channels.

    Channels left over go one each to the `"first"` intervals, or all to the `"last"`.
    """
    count = min(intervals, channels)
    size, spare = divmod(channels, count)
    sizes = np.full(count, size)
    if leftover == "first":
        sizes[:spare] += 1
    else:
        sizes[-1] += spare
    return np.repeat(np.arange(count), sizes)
