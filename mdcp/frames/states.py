"""Labels and time zones as JSON values, for the `state()` of what a saved fit holds."""

import contextlib
import datetime
import math
import re
import zoneinfo
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from mdcp.errors import DataError, MdcpError

State = dict[str, Any]


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn whatever a malformed state causes into one error. Also works as a decorator."""
    try:
        yield
    except MdcpError:
        raise
    except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        raise DataError(f"The stored {what} cannot be read ({error!r}). Save it again.") from error


def require(condition: Any, problem: str) -> None:
    """Inside `reading`, refuse a state unless `condition` holds."""
    if not condition:
        raise ValueError(problem)


def list_of(kind: type, items: Any) -> list[Any]:
    """`items`, once it is known to be a list of exactly that type."""
    is_list = isinstance(items, list | tuple)
    require(is_list and all(type(item) is kind for item in items), f"no list of {kind.__name__}")
    return list(items)


def zone_to_json(zone: datetime.tzinfo | None) -> str | float | None:
    """A zone's name, or its seconds east of UTC if they never change."""
    if zone is None:
        return None
    if (offset := zone.utcoffset(None)) is not None:
        return offset.total_seconds()
    # dateutil prints a zone as the path of its file.
    return re.sub(r"^tzfile\('(?:.*zoneinfo/)?(.*)'\)$", r"\1", str(zone))


def zone_from_json(stored: Any) -> datetime.tzinfo | None:
    """Undo `zone_to_json`."""
    if isinstance(stored, str):
        return zoneinfo.ZoneInfo(stored)
    return None if stored is None else datetime.timezone(datetime.timedelta(seconds=stored))


def _timestamp(text: str, zone: Any) -> pd.Timestamp:
    moment = pd.Timestamp(text)
    return moment if zone is None else moment.tz_convert(zone_from_json(zone))


# For each type that JSON lacks: the type, the parts of a value, and the value of those parts.
# A subclass stands before its base.
_TYPES: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "float": (float, lambda x: [repr(x)], float),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "timestamp": (datetime.datetime, lambda x: [x.isoformat(), zone_to_json(x.tzinfo)], _timestamp),
    "date": (datetime.date, lambda x: [x.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda x: [x.isoformat()], datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda x: [str(pd.Timedelta(x))], pd.Timedelta),
    "period": (pd.Period, lambda x: [str(x.start_time), x.freqstr], pd.Period),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "tuple": (tuple, list, lambda *parts: parts),
}


def label_to_json(label: Any) -> Any:
    """A label as it is if JSON has its type, and else as a list of the type's name and parts."""
    label = label.item() if hasattr(label, "item") else label
    if label is None or isinstance(label, str | int):
        return label
    if isinstance(label, float) and math.isfinite(label):
        return label
    for name, (kind, parts, _) in _TYPES.items():
        if isinstance(label, kind):
            return [name, *map(label_to_json, parts(label))]
    raise DataError(
        f"The label {label!r} is of the type {type(label).__name__}, which cannot be saved. Fit "
        "with that column as text, or use pickle."
    )


def label_from_json(stored: Any) -> Any:
    """Undo `label_to_json`."""
    if isinstance(stored, list):
        return _TYPES[stored[0]][2](*map(label_from_json, stored[1:]))
    require(stored is None or isinstance(stored, str | int | float), "a label of an unknown type")
    return stored


def labels_from_json(stored: Any) -> list[Any]:
    """A list of distinct labels, none of them a gap."""
    require(isinstance(stored, list), "labels that are no list")
    labels = [label_from_json(item) for item in stored]
    require(len(set(labels)) == len(labels), "a label twice")
    require(not any(pd.isna(label) is True for label in labels), "an empty label")
    return labels
