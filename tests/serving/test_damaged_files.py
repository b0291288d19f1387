"""A file that is not as it was saved is refused, with the reason, and runs nothing."""

import io
import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from sites import site

import mdcp
from mdcp.errors import StorageError
from mdcp.results.storage import archive, rows


@pytest.fixture(scope="module")
def fit():
    return mdcp.regress("y ~ a + np.abs(b) + sex", site(120, 0))


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.mdcp")
    return tmp_path / "fit.mdcp"


def repack(path, changes, method=zipfile.ZIP_DEFLATED, checksum=True):
    """Replace members, or with None remove them. By default the checksum is made to agree."""
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()} | changes
    members = {name: content for name, content in members.items() if content is not None}
    if checksum:
        header, *contents = members.values()
        header = json.loads(header) | {"sha256": archive.digest(contents)}
        members[archive.HEADER] = json.dumps(header)
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as new:
        for name, content in members.items():
            new.writestr(name, content)


def member(path, name):
    with zipfile.ZipFile(path) as saved:
        return saved.read(name)


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def assert_refused(path, reason):
    tracemalloc.start()
    try:
        with pytest.raises(StorageError, match=reason):
            mdcp.load(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_packing_it_again_changes_nothing(fit, path):
    repack(path, {}, checksum=False)
    assert mdcp.load(path).predict({"a": 1}).equals(fit.predict({"a": 1}))


def test_a_truncated_file_is_refused(path):
    whole = path.read_bytes()
    for size in [*range(0, len(whole), len(whole) // 40), len(whole) - 1]:
        path.write_bytes(whole[:size])
        assert_refused(path, "cannot be loaded")


def test_a_changed_byte_is_refused_or_means_nothing(fit, path):
    whole, rng, expected = path.read_bytes(), np.random.default_rng(0), fit.predict({"a": 1})
    # The zip's own headers are at the two ends.
    for place in [*rng.integers(-2500, 300, 150), *rng.integers(len(whole), size=50)]:
        changed = bytearray(whole)
        changed[place] ^= 1 << rng.integers(8)
        path.write_bytes(changed)
        try:
            again = mdcp.load(path)
        except StorageError:
            continue
        assert again.predict({"a": 1}).equals(expected)


def test_an_edit_is_noticed(path):
    tree = member(path, archive.TREE).replace(b'"level": 0.9', b'"level": 0.8')
    repack(path, {archive.TREE: tree}, checksum=False)
    assert_refused(path, "changed after it was saved")


def test_a_newer_format_is_named_whatever_else_it_holds(path):
    header = json.dumps({"format": 2, "mdcp": "3.1.0"})
    repack(path, {archive.HEADER: header, archive.TREE: None, "more": "x"}, checksum=False)
    assert_refused(path, r"newer format 2, from mdcp 3\.1\.0.*Upgrade")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_no_pickle_is_opened(path):
    trap = Trap(path.with_name("sprung"))
    repack(path, {"arrays/0.npy": npy(np.array([trap]))})
    assert_refused(path, "a type that no fit has")
    path.write_bytes(pickle.dumps(trap))
    assert_refused(path, "not a zip file")
    assert not trap.path.exists()


@pytest.mark.parametrize("function", ["eval", "open", "save", "np.save", ".to_csv()", ".tofile()"])
def test_an_edited_term_calls_nothing_outside_the_lists(function, path):
    target, tree = path.with_name("sprung"), json.loads(member(path, archive.TREE))
    term = tree["calibration"]["blueprint"]["design"]["numbers"][0]["term"]
    term |= {"call": function, "args": [*term["args"], {"value": str(target)}]}
    repack(path, {archive.TREE: json.dumps(tree).encode()})
    assert_refused(path, "design")
    assert not target.exists()


def test_the_formulas_text_is_only_shown(fit, path):
    target, tree = path.with_name("sprung"), json.loads(member(path, archive.TREE))
    tree["calibration"]["blueprint"]["formula"] = text = f"y ~ I(open({str(target)!r}, 'w'))"
    repack(path, {archive.TREE: json.dumps(tree).encode()})
    again = mdcp.load(path)
    assert again.recalibrate(site(50, 1)).glance()["formula"][0] == text
    assert again.predict({"b": 1}).equals(fit.predict({"b": 1}))
    assert not target.exists()


def lying_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    return content.getvalue() + bytes(16)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("arrays/0.npy", lambda: bytes(30_000_000), "too large"),
        (archive.TREE, lambda: b" " * 30_000_000, "too large"),
        ("arrays/0.npy", lambda: lying_header((10**6, 10**6)), "size that it claims"),
        ("arrays/0.npy", lambda: lying_header((-1, -2)), "size that it claims"),
        ("arrays/0.npy", lambda: None, "too many or too few"),
        ("../elsewhere", lambda: b"x", "too many or too few"),
        (archive.TREE, lambda: b"[" * 100_000, "RecursionError"),
        (archive.TREE, lambda: b'[{"$array": 0}, {"$array": 0}]', "KeyError"),
    ],
)
def test_a_bad_member_is_refused_in_little_memory(name, content, reason, path):
    repack(path, {name: content()})
    assert_refused(path, reason)


def test_a_member_is_not_unpacked_past_the_size_that_it_claims(path):
    repack(path, {"arrays/0.npy": bytes(30_000_000)})
    size = (30_000_000).to_bytes(4, "little")
    path.write_bytes(path.read_bytes().replace(size, (200).to_bytes(4, "little")))
    assert_refused(path, "CRC")


def test_a_method_that_unpacks_without_a_bound_is_refused(path):
    repack(path, {}, zipfile.ZIP_BZIP2)
    assert_refused(path, "unknown method")


@pytest.mark.parametrize(("module", "limit"), [(archive, "MAX_BYTES"), (rows, "MAX_CELLS")])
def test_saving_and_loading_have_the_same_limits(fit, path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 100)
    assert_refused(path, "too large|cells")
    with pytest.raises(StorageError, match=r"cannot be saved.*pickle"):
        fit.save(path)


def _set(array, place, value):
    array[place] = value


def _stump(column, leaves=2):
    return {"splits": np.int32([[[column, 0, 1]]]), "values": np.ones((1, leaves, 1), np.float32)}


def _model(tree):
    return tree["trained"]["models"][0]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda t: _set(t["held_out"]["fold"], 3, 1), "held_out/fold is out of range"),
        (lambda t: _set(t["held_out"]["rows"]["values"], (0, 2), 2), "unknown level"),
        (lambda t: _set(t["held_out"]["rows"]["y"], 0, np.nan), "y holds NaN"),
        (lambda t: t["trained"].update(worth=np.ones(2)), r"worth has the shape \(2,\)"),
        (lambda t: t["trained"].update(worth=None), "auto has worth"),
        (lambda t: t["options"].update(folds=2, separate=False), "each fold has a model"),
        (lambda t: _model(t)["moments"]["centre_trees"].update(_stump(3)), "a split is"),
        (lambda t: _model(t)["moments"]["spread_trees"].update(_stump(5)), "a split is"),
        (lambda t: _model(t)["moments"]["spread_trees"].update(_stump(0, 1)), "values has the"),
        (
            lambda t: _model(t)["moments"]["design"]["bins"].update(edges=np.ones((3, 8))),
            "edges has the shape",
        ),
        (lambda t: _model(t).update(record="blend"), "the field"),
    ],
)
def test_a_field_that_a_kernel_relies_on_is_checked_by_name(edit, reason, path):
    with path.open("rb") as file:
        tree = archive.read(file)
    edit(tree["calibration"])
    archive.write(path, tree)
    assert_refused(path, reason)
