"""Times are kept by the local clock, since months, weekdays and daily cycles go by it.

A model remembers its zone, and reads new times by the same clock.
"""

import datetime
import re
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from termwise.errors import TermwiseError

_OFFSET = re.compile(r"(?:UTC)?([+-]\d\d:?\d\d)")
_QUARTER_HOUR = 900  # seconds; clocks change only at multiples of it


def zone_of(values: Any) -> str | None:
    """The name of a column's time zone, if its times have one, and the same one."""
    dtype = getattr(values, "dtype", None)
    plain = isinstance(dtype, np.dtype)
    if isinstance(values, list | tuple) or (plain and np.ndim(values) and dtype == np.object_):
        if not isinstance(next((v for v in values if v is not None), None), datetime.datetime):
            return None
        names = {str(v.tzinfo) for v in values if getattr(v, "tzinfo", None)}
        return names.pop() if len(names) == 1 else "UTC" if names else None
    if plain:
        return None
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and isinstance(series.dtype, nw.Datetime):
        return series.dtype.time_zone and str(series.dtype.time_zone)
    return None


def local_clock(instants: NDArray[Any], zone: str) -> NDArray[Any]:
    """What the zone's clocks show at these times in UTC."""
    if zone == "UTC":
        return instants
    rules, known = _rules(zone), ~np.isnat(instants)
    quarters = instants[known].astype("datetime64[s]").astype(np.int64) // _QUARTER_HOUR
    distinct, place = np.unique(quarters * _QUARTER_HOUR, return_inverse=True)
    offsets = [datetime.datetime.fromtimestamp(t, rules).utcoffset() for t in distinct.tolist()]
    local = instants.copy()
    local[known] += np.array(offsets, dtype="timedelta64[us]")[place]
    return local


def _rules(zone: str) -> datetime.tzinfo | None:
    if fixed := _OFFSET.fullmatch(zone):
        return datetime.datetime.strptime(fixed[1], "%z").tzinfo
    try:
        return ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise TermwiseError(
            f"The time zone {zone!r} is not known here. Convert the times to a zone with a name "
            "such as 'Europe/Paris', or to UTC."
        ) from None
