"""Draw coverage.png, the figure of the README: python docs/figures/draw.py"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import mdcp

FORMULA = "bmi ~ . - missing"
GROUPS = ["Nothing missing", "1 or 2 missing, not waist", "3 or more, not waist", "Waist missing"]

people = mdcp.datasets.load_nhanes().query("age >= 20").dropna(subset="bmi")
gaps = people.isna().sum(axis=1)
group = np.select([people["waist"].isna(), gaps >= 3, gaps >= 1], [3, 2, 1], 0)
people["missing"] = pd.Categorical.from_codes(group, GROUPS)

# The usual choice: conformalised quantile regression (CQR), on trees that take gaps as they are.
pair = tuple(HistGradientBoostingRegressor(loss="quantile", quantile=q) for q in (0.05, 0.95))
usual = {"boosted CQR": pair}
table = pd.concat(
    [
        mdcp.evaluate(FORMULA, people, model={"mdcp, defaults": "auto"}, by="missing"),
        mdcp.evaluate(FORMULA, people, model=usual, method="split", by="missing"),
    ]
)
print(table[["model", "missing", "n", "coverage", "mean_width", "verdict"]].to_string(index=False))

# The models' names already say which method each one has.
figure = mdcp.plot_comparison(table.assign(method=""))
figure.suptitle(
    "90% intervals for the body mass index of NHANES adults, out of fold", x=0.01, ha="left"
)
figure.axes[1].set_xlabel("Mean width, kg/m²")
figure.set_size_inches(9, 3.1)
figure.savefig(Path(__file__).with_name("coverage.png"), dpi=150)
