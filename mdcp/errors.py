"""The errors and warnings of mdcp. A message gives the problem, where it is, and the remedy."""

import contextlib
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from types import FrameType

_RELAYS = os.path.dirname(__file__) + os.sep, contextlib.__file__


class MdcpError(Exception):
    """Root of every error that mdcp raises on purpose."""


class DataError(MdcpError, ValueError):
    """The data cannot be used as they are."""


class FormulaError(MdcpError, ValueError):
    """The formula cannot be read, or has a term with no row-by-row meaning."""


class OptionError(MdcpError, ValueError):
    """An option, or a combination of options, is not supported."""


class LimitError(MdcpError, ValueError):
    """The input is past a stated limit."""


class StorageError(MdcpError, ValueError):
    """A fit cannot be saved, or a file or a pickle cannot be opened."""


class InputTypeError(MdcpError, TypeError):
    """An argument is the wrong kind of object."""


class MissingExtraError(MdcpError, ImportError):
    """An optional dependency is not installed."""


class MdcpWarning(UserWarning):
    """Root of every warning that mdcp gives."""


class DataWarning(MdcpWarning):
    """The data were used, but may not mean what was intended."""


class InfiniteBoundWarning(MdcpWarning):
    """Some rows have too few calibration rows behind them for an informative answer."""


class ConvergenceWarning(MdcpWarning):
    """An iterative fit stopped before it settled."""


# While this holds a list, warnings go there and not to the user.
_inbox: ContextVar[list[MdcpWarning] | None] = ContextVar("inbox", default=None)
_COUNTS = re.compile(r"""('[^']*'|"[^"]*")|\b\d[\d,.]*""")


def warn(message: str, category: type[MdcpWarning]) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    if (held := _inbox.get()) is not None:
        held.append(category(message))
        return
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame is not None and frame.f_code.co_filename.startswith(_RELAYS):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


@contextlib.contextmanager
def collect() -> Iterator[list[MdcpWarning]]:
    """Hold back the mdcp warnings that are given inside the block."""
    held: list[MdcpWarning] = []
    token = _inbox.set(held)
    try:
        yield held
    finally:
        _inbox.reset(token)


def repeat(held: Iterable[MdcpWarning]) -> None:
    """Give held warnings. Of those that differ only in their numbers, the first is given."""
    first: dict[tuple[type[MdcpWarning], str], str] = {}
    for warning in held:
        first.setdefault((type(warning), _COUNTS.sub(r"\1", str(warning))), str(warning))
    for (category, _), message in first.items():
        warn(message, category)


@contextlib.contextmanager
def once_each() -> Iterator[None]:
    """For a call that fits or predicts many times: `repeat` the block's warnings when it ends."""
    with collect() as held:
        yield
    repeat(held)
