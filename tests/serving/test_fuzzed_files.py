"""Whatever a file holds, loading and using it gives an answer or an mdcp error.

MDCP_FUZZ sets the number of changed files for each specimen. .ci/sanitize asks for many.
"""

import contextlib
import os
import traceback
import warnings

import numpy as np
import pytest
import specimens
from mutations import mutated

import mdcp
from mdcp.errors import MdcpError, StorageError
from mdcp.results.storage import archive

ROUNDS = int(os.environ.get("MDCP_FUZZ", 8))


def use(fit, rows):
    calls = [
        lambda: specimens.answers(fit, rows),
        lambda: (repr(fit), fit.glance(), fit.tidy()),
        lambda: fit.drift(rows),
        lambda: fit.next_measurement(rows[:3]),
        lambda: fit.recalibrate(rows, adjust=True).predict(rows),
    ]
    for call in calls:
        with contextlib.suppress(MdcpError):
            call()


@pytest.mark.parametrize("name", specimens.SPECIMENS)
def test_a_changed_tree_is_refused_or_harmless(name, tmp_path):
    (fit, rows), path = specimens.make(name), tmp_path / "fit.mdcp"
    fit.save(path)
    with path.open("rb") as file:
        tree = archive.read(file)
    refused = 0
    for seed in range(ROUNDS):
        archive.write(path, mutated(tree, np.random.default_rng([seed, *name.encode()])))
        try:
            with warnings.catch_warnings(action="ignore"):
                use(mdcp.load(path, specimens.FUNCTIONS), rows)
        except StorageError as error:
            # With bounds checks, a kernel would raise, and that must not pass for a refusal.
            assert ".pyx" not in "".join(traceback.format_exception(error))
            refused += 1
    assert refused > 0
