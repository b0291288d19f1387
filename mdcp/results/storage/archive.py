"""The file itself: a zip of a header, one JSON tree, and the tree's arrays. See docs/format.md."""

import contextlib
import hashlib
import io
import json
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mdcp.errors import StorageError
from mdcp.frames.states import require
from mdcp.pickling import version

FORMAT = 1
HEADER, TREE = "header.json", "fit.json"
# In the tree, {ARRAY: i} stands for the array in the member arrays/i.npy.
ARRAY = "$array"
DTYPES = ("<f8", "<f4", "<i8", "<i4", "<u8", "|b1")

# The most bytes in all members, in the tree, whose objects take far more memory, and in the header.
MAX_BYTES, _MAX_TREE, _MAX_HEADER = 1 << 31, 1 << 25, 1 << 12
# Members are saved as they are. Another tool may pack them again, but to no less than this share.
_LEAST_PACKED = 0.02


def write(path: Path, tree: Any) -> None:
    """Save a tree of JSON values and arrays. ``path`` changes only once all is on the disk."""
    arrays: list[bytes] = []

    def set_aside(array: np.ndarray) -> dict[str, int]:
        content, little = io.BytesIO(), array.dtype.newbyteorder("<")
        np.lib.format.write_array(content, np.asarray(array, little, "C"), (1, 0), False)
        arrays.append(content.getvalue())
        return {ARRAY: len(arrays) - 1}

    contents = [json.dumps(tree, default=set_aside, allow_nan=False).encode(), *arrays]
    _check_sizes([*map(len, contents)])
    header = {"format": FORMAT, "mdcp": version(), "sha256": digest(contents)}
    members = zip(_names(len(arrays)), [json.dumps(header).encode(), *contents], strict=True)
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members:
            # This has a fixed date, so one fit always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".mdcp-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                # The file holds people's rows, so it must not become easier to read.
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def read(file: BinaryIO) -> Any:
    """Undo `write`. No member is unpacked before its size is known to be reasonable."""
    n_bytes = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        require(HEADER in archive.namelist(), f"it has no {HEADER}")
        require(archive.getinfo(HEADER).file_size <= _MAX_HEADER, f"{HEADER} is too large")
        header = json.loads(_content(archive, HEADER))
        _check_format(header)
        names = _names(len(members) - 2)
        require(sorted(archive.namelist()) == sorted(names), "it has members too many or too few")
        sizes = [archive.getinfo(name).file_size for name in names[1:]]
        require(_LEAST_PACKED * sum(sizes) <= n_bytes, "it would unpack to too large a size")
        _check_sizes(sizes)
        contents = [_content(archive, name) for name in names[1:]]
    require(header["sha256"] == digest(contents), "it was changed after it was saved")

    # Each array is used once, so that a small file cannot stand for a huge fit.
    arrays = dict(enumerate(contents[1:]))
    tree = json.loads(
        contents[0],
        object_hook=lambda node: _array(arrays.pop(node[ARRAY])) if ARRAY in node else node,
    )
    require(not arrays, "it has an array that nothing uses")
    return tree


def digest(contents: Iterable[bytes]) -> str:
    """Shows damage and careless edits. Anyone can compute it, so nothing else relies on it."""
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in contents)).hexdigest()


def _names(n_arrays: int) -> list[str]:
    return [HEADER, TREE, *(f"arrays/{i}.npy" for i in range(n_arrays))]


def _check_format(header: Any) -> None:
    number = header["format"]
    require(type(number) is int and number >= 1, "its format is not a number")
    if number > FORMAT:
        raise StorageError(
            f"The file has the newer format {number}, from mdcp {header.get('mdcp')!s:.20}, and "
            f"mdcp {version()} opens formats up to {FORMAT}. Upgrade mdcp."
        )


def _check_sizes(sizes: list[int]) -> None:
    """For the tree and the arrays."""
    require(sizes[0] <= _MAX_TREE, f"{TREE} is too large: the limit is {_MAX_TREE:,} bytes")
    require(sum(sizes) <= MAX_BYTES, f"it is too large: the limit is {MAX_BYTES:,} bytes")


def _content(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    # The other methods unpack without a bound, whatever is asked of them.
    bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    require(bounded, f"{name} is packed by an unknown method")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _array(content: bytes) -> np.ndarray:
    """NumPy's own reader would set memory aside for whatever shape a header claims."""
    stream = io.BytesIO(content)
    require(np.lib.format.read_magic(stream) == (1, 0), "an array is in an unknown format")
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.str in DTYPES and not by_column, "an array is of a type that no fit has")
    cells = np.frombuffer(content, np.uint8 if dtype.kind == "b" else dtype, offset=stream.tell())
    fits = len(cells) == math.prod(shape) and all(0 <= size <= MAX_BYTES for size in shape)
    require(fits, "an array is not of the size that it claims")
    return cells.astype(dtype.newbyteorder("=")).reshape(shape)
