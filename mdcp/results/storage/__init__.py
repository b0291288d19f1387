"""Fits in files that run no code, and that every later release opens. See docs/format.md."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mdcp import threads
from mdcp.errors import InputTypeError, StorageError
from mdcp.formula.stored import Functions
from mdcp.frames.states import require
from mdcp.pipeline.predictor import Predictor
from mdcp.results.storage import archive
from mdcp.results.storage.fit_records import FIT


def save(predictor: Predictor, path: Any) -> None:
    options, target = predictor.options, _file(path)
    if not (options.is_built_in and isinstance(options.imputer, str | None)):
        raise StorageError(
            f"The model ({predictor.trained.models[0].description}) cannot be saved, because it "
            "has an estimator or a transformer of your own, and a file holds no code. Keep the "
            "fit with pickle, or use a built-in model and imputer."
        )
    try:
        archive.write(target, FIT.write(predictor, {}))
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise StorageError(f"This fit cannot be saved: {error}. Keep it with pickle.") from error
    except OSError as error:
        # The user never named the draft that was being written.
        error.filename = str(path)
        raise


def load(path: Any, functions: Functions) -> Predictor:
    if not isinstance(functions, Mapping | None):
        raise InputTypeError(
            f'functions must be a dict such as {{"f": f}}, not {type(functions).__name__}.'
        )
    with _file(path).open("rb") as file:
        try:
            with np.errstate(all="ignore"):
                predictor = FIT.read(archive.read(file), {"functions": functions})
                _check_outputs(predictor)
        except StorageError:
            raise
        # The bytes may be anything, and each library that reads them has errors of its own.
        except Exception as error:
            problem = str(error) if isinstance(error, ValueError) else repr(error)
            raise StorageError(
                f"{str(path)!r} cannot be loaded: {problem[:400].rstrip('.')}. If it came from "
                "fit.save, copy it again or save the fit again."
            ) from error
    return predictor


def _file(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"path must be the name of a file, not {type(path).__name__}.")
    found = Path(os.path.realpath(Path(path).expanduser()))
    if found.exists() and not found.is_file():
        raise StorageError(f"{str(path)!r} is a folder or a device. Give the name of a file.")
    return found


def _check_outputs(predictor: Predictor) -> None:
    """Numbers that are each in range may still overflow together."""
    calibration = predictor.calibration
    with threads.limit(predictor.options.n_jobs):
        outputs = calibration.sample.own_outputs
    require(np.isfinite(outputs).all(), "its model gives answers that are not finite")
