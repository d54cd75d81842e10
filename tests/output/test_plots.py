"""What the pictures draw, against numbers worked out another way."""

import pickle
import xml.etree.ElementTree as ET
from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from statsmodels.stats.proportion import proportion_confint

import termwise as tw
from termwise.output.plots import rows, save_picture

CARS = tw.example("mtcars")
BIRTHS = tw.example("birthwt")
DEGREES = "mpg ~ poly(hp, range(1, 7))"
MODEL_KINDS = ["effects", "fit", "basis", "diagnostics", "calibration"]
close = np.testing.assert_allclose


def draw(result, *args, **options):
    return result.plot(*args, ax=Figure(), **options)


def dots(ax, at=0):
    found = [c for c in ax.collections if isinstance(c, PathCollection)]
    return np.asarray(found[at].get_offsets()).T


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def names(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def rendered(axes):
    """Every text as the reader sees it."""
    content = BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        np.ravel(axes)[0].figure.savefig(content, format="svg")
    return [node.text for node in ET.fromstring(content.getvalue()).findall(".//{*}text")]


def columns(table, *chosen):
    return sm.add_constant(np.column_stack([table[name] for name in chosen]))


@pytest.fixture(scope="module")
def degrees():
    return tw.select(DEGREES, CARS, criterion="loo", search="exhaustive", per_size=True)


def test_the_fit_is_the_least_squares_curve_over_the_rows():
    ax = draw(tw.fit("mpg ~ poly(hp, 2)", CARS), "fit")
    x, y = ax.lines[0].get_data()
    close(y, np.polynomial.Polynomial.fit(CARS["hp"], CARS["mpg"], 2)(x))
    close(dots(ax), [CARS["hp"], CARS["mpg"]])
    assert (ax.get_xlabel(), ax.get_ylabel(), x[0], x[-1]) == ("hp", "mpg", 52, 335)


def test_fits_on_the_same_axes_share_their_rows_and_get_a_legend():
    ax = draw(tw.fit("mpg ~ hp", CARS), "fit")
    assert tw.fit("mpg ~ log(hp)", CARS).plot("fit", ax) is ax
    assert key(ax) == ["hp", "log(hp)"] and len(ax.collections) == 1
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()


def test_effects_are_centred_with_partial_residuals_and_a_band():
    exact = sm.WLS(CARS["mpg"], columns(CARS, "hp", "wt"), CARS["carb"]).fit()
    axes = draw(tw.fit("mpg ~ hp + wt", CARS, weights="carb"))
    for j, (ax, name) in enumerate(zip(axes, ["hp", "wt"], strict=True), 1):
        mean = np.average(CARS[name], weights=CARS["carb"])
        x, y = ax.lines[0].get_data()
        close(y, exact.params[j] * (x - mean))
        close(dots(ax)[1], exact.params[j] * (CARS[name] - mean) + exact.resid)
        band = next(c for c in ax.collections if isinstance(c, PolyCollection))
        at, height = band.get_paths()[0].vertices.T
        close(np.unique(height[at == x[-1]]), exact.conf_int()[j] * (x[-1] - mean))
    assert axes[0].get_ylim() == axes[1].get_ylim()
    areas = axes[0].collections[0].get_sizes()
    close(areas / areas[0], CARS["carb"] / CARS["carb"][0])


def test_a_chosen_model_gets_no_band(degrees):
    assert not any(isinstance(c, PolyCollection) for c in draw(degrees.best).collections)


def test_effects_of_a_product_do_not_depend_on_the_reference_level():
    one, other = (
        draw(tw.fit(f"mpg ~ wt * factor(cyl, reference={level})", CARS)) for level in (4, 8)
    )
    for a, b in zip(one, other, strict=True):
        close([line.get_ydata() for line in a.lines], [line.get_ydata() for line in b.lines])
    assert key(one[2]) == ["cyl = 4", "cyl = 6", "cyl = 8"]
    for line, level in zip(one[2].lines, (4, 6, 8), strict=True):
        own = CARS["cyl"] == level
        close(
            np.polyfit(*line.get_data(), 1)[0], np.polyfit(CARS["wt"][own], CARS["mpg"][own], 1)[0]
        )


def test_a_factor_is_drawn_at_its_level_means():
    ax = draw(tw.fit("mpg ~ factor(cyl)", CARS), "fit")
    close(ax.lines[0].get_ydata()[::3], [CARS["mpg"][CARS["cyl"] == k].mean() for k in (4, 6, 8)])
    assert [text.get_text() for text in ax.get_xticklabels()] == ["4", "6", "8"]


def test_dates_and_months_and_gaps():
    day = np.arange("2020-01-01", "2023-01-01", 5, dtype="datetime64[D]")
    july = day.astype("datetime64[M]").astype(int) % 12 == 6
    x = np.where(np.arange(len(day)) % 4, np.sin(np.arange(len(day))), np.nan)
    table = {"day": day, "x": x, "y": 5.0 * july + 3 * np.isnan(x)}
    trend, months, gaps = draw(tw.fit("y ~ day + month(day) + x", table, missing="indicator"))
    assert {"2021", "2022"} <= set(rendered(trend))
    heights = months.lines[0].get_ydata()[::3]
    assert months.get_xticklabels()[heights.argmax()].get_text() == "Jul"
    assert key(gaps) == ["Where missing"]
    close(gaps.lines[1].get_ydata(), 3)


def test_working_days_are_drawn_without_asking_for_a_sunday():
    day = np.busday_offset("2024-01-01", np.arange(60))
    x, friday = np.cos(np.arange(60)), np.arange(60) % 5 == 4
    table = {"day": day, "x": x, "y": x * friday + 2 * friday}
    close(draw(tw.fit("y ~ day + weekday(day)", table), "fit").lines[0].get_xdata().size, 60)
    ax = draw(tw.fit("y ~ weekday(day) * x", table), term="weekday(day):x")
    assert key(ax) == [f"day = {name}" for name in ("Mon", "Tue", "Wed", "Thu", "Fri")]
    close(np.sort(dots(ax, 4)[0]), np.sort(x[friday]))
    close(np.polyfit(*ax.lines[-1].get_data(), 1)[0], 1)


def test_many_terms_give_the_largest_effects_and_say_so():
    x = np.random.default_rng(0).normal(size=(200, 15))
    model = tw.fit(x, x @ 2.0 ** np.arange(15))
    axes = draw(model)
    assert [ax.get_xlabel() for ax in axes] == [f"x{j}" for j in range(3, 15)]
    assert "12 largest effects of 15 terms" in axes[0].get_title("left")
    assert draw(model, term="x0").get_xlabel() == "x0"


def test_a_wild_row_among_thousands_is_counted_and_does_not_flatten_the_effect():
    x = np.linspace(0, 1, 5000)
    ax = draw(tw.fit("y ~ x", {"x": x, "y": x + 100 * (np.arange(5000) == 77)}))
    assert ax.get_ylim()[1] < 1 and ax.texts[0].get_text() == "1 off the scale"
    assert dots(ax).shape == (2, 5000) and ax.collections[0].get_rasterized()


def test_basis_functions():
    ax = draw(tw.fit("mpg ~ wt + fourier(hp, 1, 100)", CARS), "basis")
    one, other = (line.get_ydata() for line in ax.lines)
    close(one**2 + other**2, 1)
    assert ax.get_xlabel() == "hp"


def test_diagnostics_equal_statsmodels():
    exact = sm.OLS(CARS["mpg"], columns(CARS, "hp", "wt")).fit()
    influence = exact.get_influence()
    standard = influence.resid_studentized_internal
    residual, qq, spread, leverage = draw(tw.fit("mpg ~ hp + wt", CARS), "diagnostics")
    close(dots(residual), [exact.fittedvalues, exact.resid])
    close(dots(qq)[1], np.sort(standard))
    close(dots(spread)[1] ** 2, np.abs(standard))
    close(dots(leverage), [influence.hat_matrix_diag, standard])
    named = {int(row) for text in leverage.texts for row in text.get_text().split(", ")}
    assert named == set(np.argsort(influence.cooks_distance[0])[-3:])


def test_rows_are_numbered_as_in_the_callers_table():
    y = np.array([np.nan, np.nan, 0, 1, 2, 3, 40, 5, 6, 7, 8])
    ax = draw(tw.fit("y ~ x", {"x": np.arange(11.0), "y": y}), "residuals")
    assert ax.texts[0].get_text() == "6"


def test_poisson_pictures_equal_statsmodels():
    exact = sm.GLM(
        CARS["carb"], columns(CARS, "hp"), sm.families.Poisson(), offset=np.log(CARS["wt"])
    ).fit(tol=1e-13)
    model = tw.fit("carb ~ hp + offset(log(wt))", CARS, family="poisson")
    close(dots(draw(model, "residuals")), [exact.mu, exact.resid_deviance], atol=1e-6)
    influence = exact.get_influence()
    expected = [influence.hat_matrix_diag, influence.resid_studentized]
    close(dots(draw(model, "leverage")), expected, atol=1e-6)
    effect = exact.params[1] * (CARS["hp"] - CARS["hp"].mean())
    close(dots(draw(model))[1], effect + exact.resid_working, atol=1e-6)


def test_a_logistic_fit_is_drawn_as_a_probability_of_the_event():
    table = {"lwt": BIRTHS["lwt"], "low": np.where(BIRTHS["low"], "yes", "no")}
    model = tw.fit("low ~ lwt", table, family='binomial(event="yes")')
    exact, ax = sm.Logit(BIRTHS["low"], columns(BIRTHS, "lwt")).fit(disp=0), draw(model, "fit")
    x, y = ax.lines[0].get_data()
    close(y, exact.predict(sm.add_constant(x)), atol=1e-7)
    assert ax.get_ylabel() == "P(low = yes)" and dots(ax).shape[1] < 20
    titles = [each.get_title("left").split()[0] for each in draw(model, "diagnostics")]
    assert titles == ["Residuals,", "Calibration", "Influence"]


def test_calibration_has_wilson_intervals():
    ax = draw(tw.fit("low ~ smoke", BIRTHS, family="binomial"), "calibration")
    for smoke, bar in enumerate(ax.collections[0].get_segments()):
        low = BIRTHS["low"][BIRTHS["smoke"] == smoke]
        close(ax.lines[0].get_xydata()[smoke], low.mean(), atol=1e-7)
        close(bar[:, 1], proportion_confint(low.sum(), len(low), method="wilson"), atol=1e-4)


def test_scores_and_fits_of_a_search(degrees):
    line, ring = draw(degrees).lines
    close(line.get_xydata(), [(size, model.score) for size, model in degrees.by_size.items()])
    close(ring.get_xydata(), [(2, degrees.best.score)])
    ax = draw(degrees, "fits")
    assert key(ax)[:2] == ["poly(hp, 1)", "poly(hp, 2), chosen"] and len(ax.lines) == 5
    x, y = ax.lines[-1].get_data()
    close(y, np.polynomial.Polynomial.fit(CARS["hp"], CARS["mpg"], 6)(x), rtol=1e-6)


def test_terms_and_path_of_a_search():
    found = tw.select("mpg ~ .", CARS, criterion="aic", search="forward", per_size=True)
    ax = draw(found, "terms")
    cells = {(round(b.get_center()[0]), names(ax)[round(b.get_center()[1])]): b for b in ax.patches}
    assert set(cells) == {(k, t) for k, model in found.by_size.items() for t in model.terms}
    assert {t for (_, t), bar in cells.items() if bar.get_hatch()} == set(found.best.terms)
    ax = draw(found, "path")
    assert names(ax)[:4] == ["Start", "+ wt", "+ cyl", "+ hp"]
    close(ax.lines[0].get_xdata(), [model.aic for model in found.path])


def test_training_and_test_error(degrees):
    fresh = {"hp": np.array([80.0, 150, 200]), "mpg": np.array([25.0, 17, 15])}
    ax = draw(degrees, "errors", test=fresh)
    models = degrees.by_size.values()
    assert key(ax)[:3] == ["Training", "Test rows", "Held out by the search (optimistic)"]
    close(ax.lines[0].get_xydata(), [(m.df, m.rss / 32) for m in models])
    close(
        ax.lines[1].get_ydata(), [np.mean((m.predict(fresh) - fresh["mpg"]) ** 2) for m in models]
    )
    close(ax.lines[2].get_ydata(), [m.score for m in models])


def test_the_size_that_nested_folds_chose():
    found = tw.select(DEGREES, CARS, criterion="aic", nested=4, n_jobs=1)
    ax = draw(found, "nested")
    close(ax.lines[0].get_ydata(), found.nested.loss)
    assert ax.lines[-1].get_xdata() == found.best.size


def test_bias_and_variance():
    x = np.random.default_rng(0).permutation(np.linspace(0, 3, 40))
    study = tw.bias_variance("y ~ poly(x, range(1, 7))", truth=np.sin, x=x, noise_sd=0.3)
    ax = draw(study)
    test, bias, variance, noise = (line.get_ydata() for line in ax.lines[:4])
    assert key(ax)[:4] == ["Test error", "Bias squared", "Variance", "Noise"]
    close(variance, 0.09 * np.arange(2, 8) / 40)
    close(bias + variance + noise, test)
    close(draw(study, "errors").lines[1].get_ydata(), study.train_mse)
    fans = draw(study, "fan")
    assert [ax.get_title("left") for ax in fans] == [f"poly(x, {k})" for k in (1, 2, 6)]
    close(fans[0].lines[-1].get_data(), [np.sort(x), np.sin(np.sort(x))])
    close(fans[2].lines[0].get_ydata(), study.curves[5, 0, np.argsort(x)])
    close(draw(study, "by_x", alternative="poly(x, 3)").lines[1].get_ydata().mean(), 0.09 * 4 / 40)


def test_without_the_truth_bias_and_noise_are_one_curve():
    ax = draw(tw.bias_variance("mpg ~ poly(hp, range(1, 4))", CARS, repeats=20))
    assert "Bias squared + noise" in key(ax) and "Noise" not in key(ax)


def test_assessment_and_stability():
    options = {"criterion": "aic", "search": "forward", "family": "binomial", "n_jobs": 1}
    honest = tw.assess("low ~ lwt + smoke + ht", BIRTHS, folds=4, **options)
    ax = draw(honest)
    assert names(ax) == ["Empty model", "The search", "Full model"]
    losses = [honest.empty.loss, honest.error.loss, honest.full.loss]
    close([bars.lines[0].get_xdata()[0] for bars in ax.containers], losses)
    close(dots(draw(honest, "predictions")), [honest.predictions, BIRTHS["low"]])
    close(draw(honest, "calibration").lines[0].get_data(), honest.calibration[:2])
    steady = tw.stability("low ~ lwt + smoke + ht", BIRTHS, repeats=8, **options)
    ax = draw(steady)
    drawn = zip(names(ax), (bar.get_width() for bar in ax.patches), strict=True)
    assert dict(drawn) == dict(steady.variables)


def test_names_and_levels_stay_text():
    rng = np.random.default_rng(0)
    levels = ["_a", r"$\frac{$", "<b>"]
    table = {"$x^2$": rng.normal(size=60), "_g": np.resize(levels, 60), "$y$": rng.normal(size=60)}
    texts = rendered(draw(tw.fit("`$y$` ~ `$x^2$` * _g", table)))
    assert {"$x^2$", "Effect on `$y$`", *levels, *(f"_g = {v}" for v in levels)} <= set(texts)


@pytest.mark.parametrize("kind", MODEL_KINDS)
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0 + x", "y ~ poly(x, 2)", "y ~ constant"])
def test_empty_exact_and_aliased_models_are_drawn(formula, kind):
    model = tw.fit(formula, {"x": [1.0, 2, 4], "y": [1.0, 3, 2], "constant": [5.0] * 3})
    assert all(ax.get_title("left") for ax in np.ravel(draw(model, kind)))


def test_a_stored_table_is_drawn_from_some_of_its_rows(tmp_path, monkeypatch):
    import dask.dataframe

    monkeypatch.setattr(rows, "MOST_STORED", 10)
    model = tw.fit("mpg ~ wt", dask.dataframe.from_pandas(pd.DataFrame(CARS), npartitions=2))
    drawn = dots(draw(model, "fit")).T
    assert len(drawn) == 10
    assert set(map(tuple, drawn)) <= set(zip(CARS["wt"], CARS["mpg"], strict=True))


def test_given_axes_are_used_and_new_ones_come_from_pyplot():
    matplotlib.use("Agg")
    from matplotlib import pyplot

    model, axes = tw.fit("mpg ~ hp + wt", CARS), Figure().subplots(2, 2)
    assert list(model.plot("diagnostics", axes)) == list(axes.flat)
    figure = model.plot("qq").figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda found: found.plot("pie"), "Choose from 'scores'"),
        (lambda found: draw(found, "errors"), "test="),
        (lambda found: draw(found, "path"), "no path"),
        (lambda found: draw(found, "nested"), "nested=True"),
        (lambda found: draw(found.best, term="hpp"), "Did you mean 'hp'"),
        (lambda found: draw(found.best, "qq", term="hp"), "term= goes only with"),
        (lambda found: found.best.plot(ax=Figure().subplots()), "2 panels"),
        (lambda found: found.best.plot(ax="left"), "matplotlib axes"),
        (lambda found: pickle.loads(pickle.dumps(found.best)).plot(), "training rows"),
        (lambda found: save_picture("picture.doc", found.plot), r"\.png"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(tw.TermwiseError, match=words):
        call(tw.select("mpg ~ hp + wt", CARS, criterion="aic", search="exhaustive"))


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_save_picture(degrees, tmp_path, suffix, start):
    save_picture(path := tmp_path / f"scores.{suffix}", lambda figure: degrees.plot(ax=figure))
    assert path.read_bytes().startswith(start) and list(tmp_path.iterdir()) == [path]
