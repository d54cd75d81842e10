"""Times are kept by the local clock, since months, weekdays and daily cycles go by it.

A model remembers its zone, and reads new times by the same clock.
"""

import datetime
import re
from collections.abc import Iterable
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from termwise.core.design.table import Column
from termwise.errors import TermwiseError

Zoned = tuple[Column, str | None]
"""A column, and the zone whose clock it was read by if its times came with one."""

_OFFSET = re.compile(r"(?:UTC)?([+-]\d\d:?\d\d)")
_QUARTER_HOUR = 900  # seconds; clocks change only at multiples of it


def zone_of(times: Iterable[Any]) -> str | None:
    """The name of these times' zone, if they have one. With several, it is UTC."""
    names = {str(time.tzinfo) for time in times if getattr(time, "tzinfo", None)}
    return names.pop() if len(names) == 1 else "UTC" if names else None


def local_clock(instants: NDArray[Any], zone: str) -> NDArray[Any]:
    """What the zone's clocks show at these times in UTC."""
    if zone == "UTC":
        return instants
    rules, known = zone_rules(zone), ~np.isnat(instants)
    quarters = instants[known].astype("datetime64[s]").astype(np.int64) // _QUARTER_HOUR
    distinct, place = np.unique(quarters * _QUARTER_HOUR, return_inverse=True)
    offsets = [datetime.datetime.fromtimestamp(t, rules).utcoffset() for t in distinct.tolist()]
    local = instants.copy()
    local[known] += np.array(offsets, dtype="timedelta64[us]")[place]
    return local


def zone_rules(zone: str) -> datetime.tzinfo | None:
    if zone == "UTC":
        return datetime.UTC
    if fixed := _OFFSET.fullmatch(zone):
        return datetime.datetime.strptime(fixed[1], "%z").tzinfo
    try:
        return ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise TermwiseError(
            f"The time zone {zone!r} is not known here. Convert the times to a zone with a name "
            "such as 'Europe/Paris', or to UTC."
        ) from None
