"""The commands keep a file's rows and headers in their places."""

import numpy as np
import pytest

import termwise as tw
from commands import termwise


def test_predictions_stay_with_their_rows_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("termwise.tables.files.sheet.BATCH", 2)
    model, file = tmp_path / "model.json", tmp_path / "new.csv"
    tw.fit("y ~ x", {"x": [0, 1, 2], "y": [0, 2, 4]}).save(model)
    file.write_text("x,note\n" + "".join(f"{-k},=A{k}\n" + "\n" * (k % 3) for k in range(40)))
    rows = [line.split(",") for line in termwise("predict", model, file).out.splitlines()[1:]]
    assert [row[:2] for row in rows] == [[str(-k), f"'=A{k}"] for k in range(40)]
    assert [float(row[2]) for row in rows] == pytest.approx(-2 * np.arange(40))


def test_a_header_in_another_letter_case(tmp_path):
    clean, shouted, model = tmp_path / "clean.csv", tmp_path / "shouted.csv", tmp_path / "m.json"
    rows = "1,2,1\n2,1,2\n4,5,1\n3,3,3\n"
    clean.write_text("y,x,w\n" + rows)
    shouted.write_text("Y,X,W\n" + rows)
    for words in (
        ["fit", None, "y ~ x", "--weights", "w", "--save", model],
        ["predict", model, None],
    ):
        wanted, found = (termwise(*(w or f for w in words), "--json") for f in (clean, shouted))
        assert found.json == wanted.json
        assert "Column 'X' was read as 'x'" in found.err
    wanted, found = (termwise("fit", shouted, f, "--export", "spreadsheet") for f in ("Y~X", "y~x"))
    assert found.out == wanted.out
    assert 'EXACT($B$1,"X")' in found.out
    assert "Unknown column 'x'" in termwise("fit", shouted, "Y ~ X + x").refusal
    shouted.write_text("y,Xy,xY\n" + rows)
    assert "Unknown column 'xy'" in termwise("fit", shouted, "y ~ xy").refusal
