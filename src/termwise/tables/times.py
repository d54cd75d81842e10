"""Dates and durations that arrive as Python objects, or as text in a standard spelling."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from termwise.contracts import Floats
from termwise.tables.marks import ABSENT, is_absent
from termwise.tables.zones import local_clock, zone_of

ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d.*)?)?", re.ASCII)
_DURATION = re.compile(r"(-?\d{1,8}) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)", re.ASCII)


def clock_times(values: Sequence[Any], zone: str | None) -> NDArray[Any]:
    """Dates and times, or None. Those with a zone are read by the clock of `zone`."""
    zoned = np.array([getattr(v, "tzinfo", None) is not None for v in values])
    shown = [v.replace(tzinfo=None) if has else v for v, has in zip(values, zoned, strict=True)]
    times = np.array(shown, dtype="datetime64[us]")
    if (zone and zone != zone_of(values)) or zone == "UTC":
        ahead = [v.utcoffset() for v, has in zip(values, zoned, strict=True) if has]
        times[zoned] = local_clock(times[zoned] - np.array(ahead, dtype="timedelta64[us]"), zone)
    return times


def days(durations: NDArray[Any] | Sequence[Any]) -> Floats:
    if not isinstance(durations, np.ndarray):
        durations = np.array([None if is_absent(v) else v for v in durations], "timedelta64[us]")
    return np.asarray(durations / np.timedelta64(1, "D"))


def spelt_times(texts: Sequence[str]) -> list[Any] | None:
    """The date or duration that each text spells, and None for a mark such as NA.

    The answer is None unless all are ISO dates, or all durations such as "1 days 06:00:00".
    """
    if len(texts) > 1 and all(map(_is_season, texts)):
        return None
    times: list[Any] = []
    for text in map(str.strip, texts):
        try:
            times.append(None if text.lower() in ABSENT else _time(text))
        except ValueError:
            return None
    return times if len({type(time) for time in times if time is not None}) == 1 else None


def _is_season(text: str) -> bool:
    """2009-10 may be a month, but not if every value names a year and the next in this way."""
    years = re.fullmatch(r"\d\d(\d\d)-(\d\d)", text, re.ASCII)
    return years is not None and int(years[1]) + 1 == int(years[2])


def _time(text: str) -> datetime.datetime | datetime.timedelta:
    if date := ISO_DATE.fullmatch(text):
        return datetime.datetime.fromisoformat(text if date[1] else f"{text}-01")
    if duration := _DURATION.fullmatch(text):
        whole_days, hours, minutes, seconds = map(float, duration.groups())
        return datetime.timedelta(whole_days, seconds, minutes=minutes, hours=hours)
    raise ValueError(text)
