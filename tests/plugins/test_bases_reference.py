"""The bases against R and NIST."""

import json

import numpy as np
import pandas as pd
import pytest

import termwise as tw
from reference import cases, dataset, shared

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{k}" for k in range(1, 6)]


def check_scores(fit, case):
    assert fit.df == case["rank"]
    found = fit.rss, fit.r2, fit.aic, fit.bic, np.sum((fit.residuals / (1 - fit.leverage())) ** 2)
    assert found == pytest.approx([case[k] for k in ("rss", "r2", "aic", "bic", "press")], rel=1e-8)


def spellings(case):
    match case["basis"]:
        case "poly":
            return [f"poly(age, {case['degree']})"]
        case "constant":
            sizes = [case["pieces"], f"breaks={case['knots']}"]
            return [f'piecewise(age, {size}, closed="{case["closed"]}")' for size in sizes]
    degree = f", degree={case['degree']}" * (case["basis"] == "bs")
    sizes = [f"knots={case['knots']}"] + [case["df"]] * ("df =" in case["r_term"])
    return [f"{case['basis']}(age, {size}{degree})" for size in sizes]


@pytest.mark.parametrize("case", cases("wage_bases"))
def test_wage(case):
    expected = pd.DataFrame(case["predictions"])
    tolerance = 1e-6 if case.get("degree", 0) > 17 else 1e-8  # R's poly loses digits there
    for term in spellings(case):
        fit = tw.fit(f"wage ~ {term}", dataset("wage"))
        check_scores(fit, case)
        for interval, key in ("confidence", "ci"), ("prediction", "pi"):
            wanted = expected[["fit", f"{key}_low", f"{key}_high"]].T
            np.testing.assert_allclose(fit.predict(expected, interval), wanted, rtol=tolerance)


@pytest.mark.parametrize("case", cases("co2_harmonics"))
def test_co2(case):
    formula = f"co2 ~ poly(year, 2) + fourier(year, {case['harmonics']}, period=1)"
    check_scores(tw.fit(formula, dataset("co2")), case)


@pytest.mark.parametrize("name", NIST)
def test_nist(name):
    """No more than a digit behind the best of R, statsmodels and scikit-learn; 10 on Filip."""
    case = json.loads(shared("nist/certified.json").read_text())["sets"][name]
    table = pd.read_csv(shared(f"nist/{case['file']}"), dtype=str).map(float)
    right = "." if name == "Longley" else f"poly(x, {case['degree']})"
    fit = tw.fit(f"y ~ {int(case['intercept'])} + {right}", table)
    digits = 10 if name == "Filip" else max(p["digits"] for p in case["peers"].values()) - 1
    np.testing.assert_allclose(list(fit.coef.values()), case["coefficients"], rtol=10**-digits)
