import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import huber, log_softmax

from mdcp import _bagging, _boosting, masks, threads, trees
from mdcp.trees import Bins, Folds, Forest, Growth


def leaves_of(features, splits):
    leaf = np.zeros(features.shape[1], int)
    for feature, shift, cut in splits:
        leaf = 2 * leaf + ((features[feature].astype(int) + shift) % 256 > cut)
    return leaf


def binned(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4))
    x[:, 3] = x[:, 3] > 0
    x[rng.random(x.shape) < 0.2] = np.nan
    bins = Bins.learn(x, 12)
    return x, bins, np.ascontiguousarray(bins(x).T)


def test_bins_count_the_edges_below_a_value():
    x, bins, features = binned(500)
    assert list(np.isfinite(bins.edges).sum(axis=1) + 1) == [12, 12, 12, 2]
    for column, edges, found in zip(x.T, bins.edges, features, strict=True):
        assert (found == np.where(np.isnan(column), 255, np.searchsorted(edges, column))).all()


def test_gathering_under_a_mask_equals_binning_blanked_rows():
    x, bins, _ = binned(700)
    hidden = np.isnan(x) | np.array([True, False, False, False])
    blocks, sources = masks.group(masks.encode(hidden)), masks.encode(np.eye(4, dtype=bool))
    expected = bins(np.where(hidden, np.nan, x))[blocks.rows].T
    assert (trees.gather(bins(x), sources, blocks, 0) == expected).all()


@pytest.mark.parametrize("q", [1, 5, 16])
def test_a_forest_sums_its_leaves(q):
    rng, (_, _, features) = np.random.default_rng(q), binned(600)
    splits = rng.integers([4, 2, 12], size=(7, 3, 3)).astype(np.int32)
    values = rng.normal(size=(7, 8, q)).astype(np.float32)
    expected = sum(v[leaves_of(features, s)] for s, v in zip(splits, values, strict=True))
    assert_allclose(Forest(splits, values)(features), expected.T, atol=1e-5)


def capped_gamma(y, raw):
    ratio = y * np.exp(-raw[0])
    return raw[0] + np.minimum(ratio, 1.5) + 1.5 * np.log(np.maximum(ratio / 1.5, 1))


LOSSES = {
    "huber": lambda y, raw: huber(1.5, y - raw[0]),
    "gamma": capped_gamma,
    "logistic": lambda y, raw: np.logaddexp(0, raw[0]) - y * raw[0],
    "softmax": lambda y, raw: -log_softmax(raw, axis=0)[y, np.arange(len(y))],
}


@pytest.mark.parametrize(
    ("name", "q"), [*((name, 1) for name in LOSSES if name != "softmax"), ("softmax", 3)]
)
def test_a_tree_takes_the_best_splits_and_a_newton_step(name, q):
    loss = LOSSES[name]
    rng, n, (x, _, features) = np.random.default_rng(0), 400, binned(400)
    y = np.abs(np.nan_to_num(x[:, 0], nan=2) + rng.normal(size=n))
    y = y.astype(int) % max(q, 2) if name in ("logistic", "softmax") else y
    start, weights = rng.normal(size=(q, n)) / 3, rng.uniform(0.5, 2, n)
    raw = np.array(start.T, np.float32, order="C")
    splits, values = np.empty((1, 3, 3), np.int32), np.empty((1, 8, q), np.float32)
    grower = _boosting.Grower(
        features, np.array([12, 12, 12, 2]), y.astype("f"), weights.astype("f"),
        raw, np.arange(n), name, n, 4, 16, 3, 0.5, 2.0, 1.5, 1,
    )  # fmt: skip
    assert_allclose(grower.judge(np.arange(n), weights), weights @ loss(y, start), rtol=1e-5)
    grower.grow(splits, values)

    def nudged(step):
        return np.array([loss(y, start + step * unit[:, None]) for unit in np.eye(q)])

    gradient = weights * (nudged(-1e-7) - nudged(1e-7)) / 2e-7
    curvature = np.tile(weights, (q, 1))
    if name in ("logistic", "softmax"):
        curvature *= (nudged(1e-3) - 2 * nudged(0) + nudged(-1e-3)) / 1e-6

    def sums(tree, k):
        leaf = leaves_of(features, tree)
        return np.bincount(leaf, gradient[k], 8), np.bincount(leaf, curvature[k], 8) + 2

    def gain(tree, k):
        g, h = sums(tree, k)
        return (g**2 / h).sum()

    def is_greedy(k):
        options = [(f, s, cut) for f in range(4) for s in (0, 1) for cut in range(13)]
        return all(
            gain(splits[0, : level + 1], k) * 1.001
            >= max(gain([*splits[0, :level], option], k) for option in options)
            for level in range(3)
        )

    assert any(map(is_greedy, range(q)))
    expected = np.array([0.5 * np.divide(*sums(splits[0], k)) for k in range(q)])
    assert_allclose(values[0].T, expected, atol=1e-4)
    assert_allclose(raw.T, start + expected[:, leaves_of(features, splits[0])], atol=1e-4)


def boost(y, features):
    n = len(y)
    folds = Folds(np.arange(n) % 4, 4, np.ones(n), np.ones(n), seed=0)
    loss, growth = "huber", Growth(3, 0.1, 5.0, 300)
    return trees.boost(features, y, np.zeros((1, n)), loss, folds, growth)


def test_boosting_learns_a_step_and_a_gap_on_any_number_of_threads():
    x, _, features = binned(4000)
    truth = 2.0 * (x[:, 3] == 1) - np.isnan(x[:, 1])
    y = truth + np.random.default_rng(1).normal(size=4000) / 2
    with threads.limit(1):
        one = boost(y, features)
    with threads.limit(3):
        assert (boost(y, features).forest.values == one.forest.values).all()
    assert np.abs(one.forest(features)[0] - truth).mean() < 0.08


def test_boosting_keeps_no_tree_for_noise():
    _, _, features = binned(4000)
    assert len(boost(np.random.default_rng(1).normal(size=4000), features).forest) == 0


def test_a_random_tree_holds_means_that_are_shrunk_toward_their_parents():
    rng, n, (_, _, features) = np.random.default_rng(0), 300, binned(300)
    targets, weights = rng.normal(size=(n, 3)).astype("f"), rng.uniform(0.5, 2, n).astype("f")
    chosen = rng.integers(2, size=(2, n), dtype=np.uint8)
    splits, values = np.empty((2, 4, 3), np.int32), np.empty((2, 16, 3), np.float32)
    unseen, expected_unseen = np.zeros((2, n, 3), np.float32)
    _bagging.grow_random(
        features, np.arange(4), targets.T.copy(), targets, weights, chosen, 8, 100, 3.0, 1,
        splits, values, unseen,
    )  # fmt: skip
    for tree, leaves, used in zip(splits, values, chosen, strict=True):
        mass = weights * used
        expected = np.tile(np.average(targets, axis=0, weights=mass), (n, 1))
        for depth in range(1, 5):
            node = leaves_of(features, tree[:depth])
            together = (node[:, None] == node) * mass
            expected = (together @ targets + 3 * expected) / (together.sum(axis=1)[:, None] + 3)
        assert_allclose(leaves[node], expected, atol=1e-5)
        expected_unseen += expected * (1 - used[:, None])
    assert_allclose(unseen, expected_unseen, atol=1e-5)


def test_bagging_finds_a_step_and_a_gap_and_its_held_out_means_are_honest():
    x, _, features = binned(1000)
    truth, noise = (
        2.0 * (x[:, 0] > 0) - np.isnan(x[:, 1]),
        np.random.default_rng(1).normal(size=1000),
    )
    twice, y = np.arange(1000).repeat(2), truth + noise / 2
    forest, held_out = trees.bag(
        features.take(twice, axis=1),
        y[twice, None].astype("f"),
        y[None, twice],
        weights=np.ones(2000),
        units=twice,
        pool=np.arange(4),
        n_pairs=20,
        rng=np.random.default_rng(2),
    )
    assert np.abs(forest(features)[0] - truth).mean() < 0.18
    assert abs(np.corrcoef(held_out[::2, 0] - truth, noise)[0, 1]) < 0.08
