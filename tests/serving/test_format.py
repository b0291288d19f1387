"""The format stays as it is documented, and the classes stay within it."""

from pathlib import Path

import pytest
from format_table import records, table

from mdcp.results.storage.kinds import Derived


@pytest.mark.parametrize("record", records().values(), ids=records())
def test_a_class_has_the_fields_of_its_record(record):
    """If a class must change, give its record a conversion. The stored fields stay as they are."""
    derived = {name for name, entry in record.entries.items() if isinstance(entry, Derived)}
    assert set(record.arguments) - derived == set(record.stored) - set(record.extra)


def test_the_records_are_those_in_the_docs():
    assert table() in (Path(__file__).parents[2] / "docs/format.md").read_text(encoding="utf-8")
