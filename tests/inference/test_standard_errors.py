"""Intervals hold for overdispersed counts, clusters and times."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import termwise as tw


@pytest.mark.parametrize(("size", "slope"), [(1, 0), (1, 0.8), (0.05, 0)])
def test_intervals_cover_for_overdispersed_counts(size, slope):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        x = rng.normal(size=400)
        y = rng.negative_binomial(size, size / (size + 5 * np.exp(slope * x)))
        row = tw.fit("y ~ x", {"x": x, "y": y}, family="poisson").coef_table()[1]
        covered += row["lower"] <= slope <= row["upper"]
    assert covered / 300 >= 0.92


def test_the_summary_shows_pearsons_dispersion(tmp_path):
    looms = pd.DataFrame(tw.example("warpbreaks"))
    peer = smf.glm("breaks ~ wool + tension", looms, family=sm.families.Poisson())
    model = tw.fit("breaks ~ wool + tension", looms, family="poisson")
    assert model.dispersion == approx(peer.fit(scale="X2").scale)
    assert "dispersion 4.262" in model.summary()
    assert (np.array(model.coef_table()["se"]) > 0.999 * peer.fit(scale="X2").bse).all()
    model.save(tmp_path / "model.json")
    assert tw.load(tmp_path / "model.json").summary() == model.summary()
    classical = tw.fit("breaks ~ wool + tension", looms, family="poisson", errors="classical")
    assert sorted(classical.coef_table()["se"]) == approx(sorted(peer.fit().bse))


def test_errors_in_time_equal_newey_and_west():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 2)).cumsum(axis=0), columns=["x", "y"])
    options = {"maxlags": 12, "use_correction": True}  # a window of 1.3 √100 times
    peer = smf.ols("y ~ x", table).fit(cov_type="HAC", cov_kwds=options)
    shuffled = table.assign(t=range(100)).sample(frac=1, random_state=0)
    assert tw.fit("y ~ x", shuffled, order="t").coef_table()["se"] == approx(peer.bse.tolist())
