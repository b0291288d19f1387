"""Pickles that name the version of mdcp that made them, and that no other version opens."""

from typing import Any

import mdcp
from mdcp.errors import StorageError


class Versioned:
    """The version is checked before this object's class is looked up, or any of its parts."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (_Stamp(), type(self)), self.__getstate__()


class _Stamp:
    def __reduce__(self) -> tuple[Any, ...]:
        return check_version, (mdcp.__version__,)


def _blank(_: None, cls: type) -> object:
    return object.__new__(cls)


# Old pickles call this by name, so it must keep its name and its module in every release.
def check_version(version: str) -> None:
    if version != mdcp.__version__:
        raise StorageError(
            f"This pickle was made by mdcp {version}, and this is mdcp {mdcp.__version__}. Open it "
            f"with mdcp {version}, or fit again. A file from fit.save opens in every later version."
        )
