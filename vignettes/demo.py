"""The main job on real data: from a frame with gaps to intervals, risks and their checks."""

import mdcp

adults = mdcp.datasets.load_nhanes().query("age >= 20").sample(frac=1, random_state=0)
train, test = adults[:3500], adults[3500:]

fit = mdcp.regress("hba1c ~ bs(age, df=4) + sex + race + bmi + waist + sbp + log(chol)", train)
print(fit, end="\n\n")

print("Intervals for HbA1c, and the chance that it is above 6.5%, for one row of each pattern")
found = fit.predict(test).assign(above=fit.probability(test, above=6.5)["probability"])
shown = ["prediction", "lower", "upper", "above", "pattern", "guarantee"]
print(found.drop_duplicates("pattern")[shown].head(6).round(2).to_string(index=False), end="\n\n")

print("Coverage of the test rows")
shown = ["pattern", "n", "coverage", "mean_width", "verdict"]
print(fit.coverage(test, min_rows=15)[shown].round(2).to_string(index=False), end="\n\n")

print("Performance, with 95% confidence intervals")
print(fit.performance(test).round(2).to_string(index=False))
