"""Pickles that name the version of mdcp that made them, and that no other version opens."""

from typing import Any

import mdcp
from mdcp.errors import StorageError


def version() -> str:
    """This release's, for the layers that may not import the whole package."""
    return mdcp.__version__


class Versioned:
    """The version is checked before this object's class is looked up, or any of its parts."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (_Stamp(), type(self)), self.__getstate__()


class _Stamp:
    def __reduce__(self) -> tuple[Any, ...]:
        return check_version, (version(),)


def _blank(_: None, cls: type) -> object:
    return object.__new__(cls)


# Old pickles call this by name, so it must keep its name and its module in every release.
def check_version(maker: str) -> None:
    if maker != version():
        raise StorageError(
            f"This pickle was made by mdcp {maker}, and this is mdcp {version()}. Open it with "
            f"mdcp {maker}, or fit again. A file from fit.save opens in every later version."
        )
