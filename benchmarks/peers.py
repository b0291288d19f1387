"""What an analyst would run without mdcp. Each peer fits on frames and returns its predictor."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from crepes import ConformalPredictiveSystem
from crepes.extras import DifficultyEstimator
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor
from quantile_forest import RandomForestQuantileRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, QuantileRegressor, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info

LEVEL = 0.9
TAILS = [0.05, 0.95]
PROBABILITIES = np.arange(1, 20) / 20

# Takes rows to (n, 2) bounds, to n means, or to quantiles at the PROBABILITIES.
Predict = Callable[[pd.DataFrame], np.ndarray]


def encoder(train: pd.DataFrame, outcome: str) -> Callable[[pd.DataFrame], np.ndarray]:
    """Numbers as they are and text as dummies, with NaN for gaps."""
    x = train.drop(columns=outcome)
    numeric = list(x.select_dtypes(["number", "bool"]).columns)
    levels = {name: sorted(x[name].dropna().unique()) for name in x.columns.drop(numeric)}

    def encode(frame: pd.DataFrame) -> np.ndarray:
        parts = [frame[numeric].to_numpy(float)]
        for name, values in levels.items():
            codes = pd.Index(values).get_indexer(frame[name])[:, None]
            parts.append(np.where(codes < 0, np.nan, codes == np.arange(1, len(values))))
        return np.hstack(parts)

    return encode


def _mapie(model, train: pd.DataFrame, calibration: pd.DataFrame, outcome: str) -> Predict:
    encode = encoder(train, outcome)
    model.fit(encode(train), train[outcome].to_numpy())
    model.conformalize(encode(calibration), calibration[outcome].to_numpy())
    return lambda rows: model.predict_interval(encode(rows))[1][..., 0]


def mapie_boosted(*data) -> Predict:
    """MAPIE's conformalised quantile regression on boosted trees."""
    trees = HistGradientBoostingRegressor(loss="quantile", random_state=0)
    return _mapie(ConformalizedQuantileRegressor(trees, confidence_level=LEVEL), *data)


def mapie_linear(*data) -> Predict:
    """MAPIE's split conformal on mean imputation and least squares."""
    model = make_pipeline(SimpleImputer(), LinearRegression())
    return _mapie(SplitConformalRegressor(model, confidence_level=LEVEL, prefit=False), *data)


def mapie_iterative(*data) -> Predict:
    """MAPIE's split conformal on iterative imputation and least squares."""
    model = make_pipeline(IterativeImputer(random_state=0), LinearRegression())
    return _mapie(SplitConformalRegressor(model, confidence_level=LEVEL, prefit=False), *data)


def _kth(scores: np.ndarray) -> np.ndarray:
    """The conformal threshold of each column."""
    k = int(np.ceil(LEVEL * (len(scores) + 1) - 1e-9))
    return np.sort(scores, axis=0)[k - 1] if k <= len(scores) else np.inf


def _cqr(band: Predict, calibration: pd.DataFrame, outcome: str) -> Predict:
    (low, high), y = band(calibration).T, calibration[outcome].to_numpy()
    margin = _kth(np.maximum(low - y, y - high))
    return lambda rows: band(rows) + np.array([-margin, margin])


def _catboost(loss: str, train: pd.DataFrame, outcome: str) -> Predict:
    """Stopped early on a fifth of the rows."""
    encode, held = encoder(train, outcome), len(train) // 5
    x, y = encode(train), train[outcome].to_numpy()
    model = CatBoostRegressor(
        loss_function=loss, iterations=600, depth=5, border_count=63, learning_rate=0.05,
        early_stopping_rounds=50, thread_count=_threads(), verbose=False,
        allow_writing_files=False,
    )  # fmt: skip
    model.fit(x[held:], y[held:], eval_set=(x[:held], y[:held]))
    return lambda rows: model.predict(encode(rows), thread_count=_threads())


def _threads() -> int:
    """As many as threadpoolctl allows OpenMP, so that one setting holds for every peer."""
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp")


def catboost_cqr(train: pd.DataFrame, calibration: pd.DataFrame, outcome: str) -> Predict:
    band = _catboost("MultiQuantile:alpha={},{}".format(*TAILS), train, outcome)
    return _cqr(band, calibration, outcome)


def catboost_normalised(train: pd.DataFrame, calibration: pd.DataFrame, outcome: str) -> Predict:
    """Split conformal on residuals divided by CatBoost's own standard deviation."""
    moments = _catboost("RMSEWithUncertainty", train, outcome)
    mean, variance = moments(calibration).T
    reach = _kth(np.abs(calibration[outcome].to_numpy() - mean) / np.sqrt(variance))

    def predict(rows: pd.DataFrame) -> np.ndarray:
        found = moments(rows)
        return found[:, :1] + np.sqrt(found[:, 1:]) * [-reach, reach]

    return predict


def lightgbm_cqr(train: pd.DataFrame, calibration: pd.DataFrame, outcome: str) -> Predict:
    encode = encoder(train, outcome)
    x, y = encode(train), train[outcome].to_numpy()
    pair = [
        LGBMRegressor(objective="quantile", alpha=tail, n_jobs=_threads(), verbose=-1).fit(x, y)
        for tail in TAILS
    ]

    def band(rows: pd.DataFrame) -> np.ndarray:
        x = encode(rows)
        return np.column_stack([model.predict(x) for model in pair])

    return _cqr(band, calibration, outcome)


def _filled(train: pd.DataFrame, outcome: str) -> Callable[[pd.DataFrame], np.ndarray]:
    """The encoded rows with medians in the gaps, followed by the mask."""
    encode = encoder(train, outcome)
    imputer = SimpleImputer(strategy="median", add_indicator=True).fit(encode(train))
    return lambda rows: imputer.transform(encode(rows))


_FOREST = {"n_estimators": 100, "min_samples_leaf": 5, "max_features": 0.5, "random_state": 0}


def _quantile_forest(train: pd.DataFrame, outcome: str, probabilities: list[float]) -> Predict:
    fill = _filled(train, outcome)
    forest = RandomForestQuantileRegressor(max_samples_leaf=None, **_FOREST)
    forest.fit(fill(train), train[outcome].to_numpy(float))
    return lambda rows: forest.predict(fill(rows), quantiles=probabilities)


def forest_cqr(train: pd.DataFrame, calibration: pd.DataFrame, outcome: str) -> Predict:
    return _cqr(_quantile_forest(train, outcome, TAILS), calibration, outcome)


def crepes_forest(train: pd.DataFrame, calibration: pd.DataFrame, outcome: str) -> Predict:
    """crepes' predictive system on a forest, normalised by the variance among its trees."""
    fill = _filled(train, outcome)
    forest = RandomForestRegressor(**_FOREST).fit(fill(train), train[outcome])
    difficulty = DifficultyEstimator().fit(X=fill(train), learner=forest, scaler=True, beta=0.1)
    x = fill(calibration)
    residuals = calibration[outcome].to_numpy() - forest.predict(x)
    system = ConformalPredictiveSystem().fit(residuals, sigmas=difficulty.apply(x))

    def predict(rows: pd.DataFrame) -> np.ndarray:
        x = fill(rows)
        return system.predict(
            forest.predict(x), difficulty.apply(x), lower_percentiles=list(100 * PROBABILITIES),
            y_min=train[outcome].min(), y_max=train[outcome].max(),
        )  # fmt: skip

    return predict


# The peers below need no calibration rows, so they train on both parts.


def forest_quantiles(train: pd.DataFrame, calibration: pd.DataFrame, outcome: str) -> Predict:
    return _quantile_forest(pd.concat([train, calibration]), outcome, list(PROBABILITIES))


def catboost_mean(train: pd.DataFrame, calibration: pd.DataFrame, outcome: str) -> Predict:
    return _catboost("RMSE", pd.concat([train, calibration]), outcome)


def _mean(model, train: pd.DataFrame, calibration: pd.DataFrame, outcome: str) -> Predict:
    rows = pd.concat([train, calibration])
    fill = _filled(rows, outcome)
    model.fit(fill(rows), rows[outcome])
    return lambda rows: model.predict(fill(rows))


def forest_mean(*data) -> Predict:
    return _mean(RandomForestRegressor(**_FOREST), *data)


def ridge_mean(*data) -> Predict:
    return _mean(make_pipeline(StandardScaler(), RidgeCV(np.geomspace(0.01, 1e4, 13))), *data)


def pattern_loop(
    train: pd.DataFrame,
    calibration: pd.DataFrame,
    outcome: str,
    method: str = "exact",
    quantile: bool = True,
) -> Predict:
    """CP-MDA in plain scikit-learn: impute, append the mask, and loop over the test patterns.

    The model is linear quantile regression as in the 2023 paper, or else least squares.
    """
    encode = encoder(train, outcome)
    imputer = IterativeImputer(random_state=0).fit(encode(train))
    x_cal, y_cal = encode(calibration), calibration[outcome].to_numpy()

    def features(x: np.ndarray) -> np.ndarray:
        return np.hstack([imputer.transform(x), np.isnan(x)])

    models = [LinearRegression()]
    if quantile:
        models = [
            QuantileRegressor(quantile=q, alpha=0) for q in (0.5 - LEVEL / 2, 0.5 + LEVEL / 2)
        ]
    x_train = features(encode(train))
    for model in models:
        model.fit(x_train, train[outcome])

    def band(x: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = features(np.where(mask, np.nan, x))
        ends = [model.predict(z) for model in models]
        return ends[0], ends[-1]

    def one_pattern(x: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        used = np.full(len(x_cal), True) if method == "nested" else (np.isnan(x_cal) <= mask).all(1)
        if not used.any():
            return np.full(len(x), -np.inf), np.full(len(x), np.inf)
        low, high = band(x_cal[used], mask)
        scores = np.maximum(low - y_cal[used], y_cal[used] - high)
        if method == "exact":
            low, high = band(x, mask)
            return low - _kth(scores), high + _kth(scores)
        unions, view = np.unique(np.isnan(x_cal) | mask, axis=0, return_inverse=True)
        low, high = np.array([band(x, union) for union in unions])[view].transpose(1, 0, 2)
        return -_kth(scores[:, None] - low), _kth(high + scores[:, None])

    def predict(rows: pd.DataFrame) -> np.ndarray:
        x = encode(rows)
        patterns, pattern_of = np.unique(np.isnan(x), axis=0, return_inverse=True)
        bounds = np.empty((len(x), 2))
        for i, mask in enumerate(patterns):
            bounds[pattern_of == i] = np.column_stack(one_pattern(x[pattern_of == i], mask))
        return bounds

    return predict
