"""The format stays as it is documented, and the classes stay within it."""

import re
import zipfile
from pathlib import Path

import pytest
import released
from format_table import records, table
from specimens import SPECIMENS

from mdcp.results.storage.kinds import Derived


@pytest.mark.parametrize("record", records().values(), ids=records())
def test_a_class_has_the_fields_of_its_record(record):
    """If a class must change, give its record a conversion. The stored fields stay as they are."""
    derived = {name for name, entry in record.entries.items() if isinstance(entry, Derived)}
    assert set(record.arguments) - derived == set(record.stored) - set(record.extra)


def test_the_records_are_those_in_the_docs():
    assert table() in (Path(__file__).parents[2] / "docs/format.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_file_from_the_first_release_gives_its_answers(name):
    found = released.answers(name)
    for column, values in released.expected(name).items():
        if isinstance(values[0], float):
            # Trees add in single precision, and another machine's functions round otherwise.
            values = pytest.approx(values, rel=1e-5, abs=1e-5)
        assert found[column] == values, column


def test_those_files_use_every_record():
    used = set()
    for name in SPECIMENS:
        with zipfile.ZipFile(released.FOLDER / f"{name}.mdcp") as saved:
            used |= set(re.findall(r'"record": "(\w+)"', saved.read("fit.json").decode()))
    assert used == set(records())
