"""The files in format1/, each with some rows and the answers that it gives for them.

Run as a script, this saves any specimen that has no file yet, and writes the answers of them all.
A file is never made again. Its answers change only with a deliberate change to calibration, and
its predictions and probabilities never.
"""

import json
from pathlib import Path

import pandas as pd
import specimens

import mdcp

FOLDER = Path(__file__).with_name("format1")
N_ROWS = 8


def read_rows(name):
    rows = pd.read_csv(FOLDER / f"{name}.csv")
    if "stay" in rows:
        rows["stay"] = pd.to_timedelta(rows["stay"])
    return rows


def answers(name):
    """Each column of each call, as a list of JSON values."""
    fit = mdcp.load(FOLDER / f"{name}.mdcp", specimens.FUNCTIONS)
    return {
        f"{call}: {column}": values.tolist()
        for call, frame in specimens.answers(fit, read_rows(name)).items()
        for column, values in frame.items()
        if call == "predict" or column not in ("pattern", "n_missing", "n_calibration", "guarantee")
    }


def expected(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in specimens.SPECIMENS:
        if not (FOLDER / f"{name}.mdcp").exists():
            fit, rows = specimens.make(name)
            fit.save(FOLDER / f"{name}.mdcp")
            rows[:N_ROWS].to_csv(FOLDER / f"{name}.csv", index=False, float_format="%.4g")
        lines = (f"{json.dumps(key)}: {json.dumps(each)}" for key, each in answers(name).items())
        (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
