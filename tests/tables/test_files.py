"""Files as people save them give the clean file's table, or a message that says what to set."""

import datetime
import warnings
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import termwise as tw
from commands import termwise
from termwise.cli import with_flags
from termwise.tables.files.columns import FileColumns
from termwise.tables.files.opening import open_sheet
from termwise.tables.files.options import Reading

CLEAN = """\
y,x,day,zone
1250.5,2,2024-01-02,None
-2.25,,2024-03-25,Zürich
3.125,4000,2024-12-01,north side
4.0,7,2023-05-06,None
"""
DAYS = [(2024, 1, 2), (2024, 3, 25), (2024, 12, 1), (2023, 5, 6)]
TABLE = {
    "y": [1250.5, -2.25, 3.125, 4.0],
    "x": [2.0, None, 4000.0, 7.0],
    "day": [datetime.datetime(*day) for day in DAYS],
    "zone": ["None", "Zürich", "north side", "None"],
}
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def dated(spelling, text=CLEAN):
    for day in TABLE["day"]:
        text = text.replace(f"{day:%Y-%m-%d}", day.strftime(spelling))
    return text


@pytest.fixture
def read(tmp_path):
    def read(content, formula="y ~ .", **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "table.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        reading = Reading(**options)
        try:
            with open_sheet(str(path), reading) as sheet:
                table = FileColumns(sheet, reading).table_for(formula, [], [])
                return {name: plain(table[name]) for name in table.names}
        except tw.TermwiseError as error:
            raise tw.TermwiseError(with_flags(str(error))) from None

    def plain(column):
        if isinstance(column, np.ndarray):
            return [value if value == value else None for value in column.tolist()]
        return [column.levels[code] if code >= 0 else None for code in column.codes]

    with warnings.catch_warnings():
        warnings.simplefilter("error", tw.TermwiseWarning)
        yield read


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "points for thousands": EUROPEAN.replace("1250", "1.250").replace("4000", "4.000"),
    "commas for thousands": CLEAN.replace("1250.5", '"1,250.5"').replace("4000", '"4,000"'),
    "spaces for thousands": EUROPEAN.replace("1250", "1\u00a0250").replace("4000", "4 000"),
    "typeset minus": CLEAN.replace("-2.25", "−2.25"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "empty rows": "\n" + HEADER + "\n,,,\n" + BODY + " \n,,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "comma ends each line": CLEAN.replace("\n", ",\n"),
    "comma ends each row": HEADER + BODY.replace("\n", ",\n"),
    "comma ends the header": CLEAN.replace("\n", ",\n", 1),
    "NA": CLEAN.replace(",,", ",NA,"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%Y"),
    "dotted dates": dated("%d.%m.%Y %H:%M", EUROPEAN),
    "named months": dated('"%B %d, %Y"'),
    "times": dated("%Y-%m-%dT%H:%M:%SZ"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_table(read, name):
    assert read(SAME[name]) == TABLE


NOTED = {
    "title": ("Sales, by zone\n\n" + CLEAN, "Sales"),
    "padded title": ("Sales;;;\n;;;\n" + EUROPEAN, "Sales"),
    "two files joined": (HEADER + "".join(LINES[:2]) + HEADER + "".join(LINES[2:]), "repeat"),
    "index": ("," + HEADER + "".join(f"{3 * k},{s}" for k, s in enumerate(LINES)), "no name"),
}


@pytest.mark.parametrize("name", NOTED)
def test_what_is_left_out_is_said(read, name):
    text, said = NOTED[name]
    with pytest.warns(tw.TermwiseWarning, match=said):
        assert read(text) == TABLE


SETTLED = {
    "encoding": (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "stray": (CLEAN.replace(",,", ",?,"), r"'x' has '\?' in row 2 .*--na '\?'", {"na": ("?",)}),
    "stray date": (CLEAN + "-,-,-,-\n", "--na '-'", {"skip_last": 1}),
    "short years": (dated("%d/%m/%y"), "--date-format", {"date_format": "%d/%m/%y"}),
    "footer": (CLEAN + "Source: a survey\n", "Row 5 .*--skip-last", {"skip_last": 1}),
    "totals": (CLEAN + "Total,4009,,\n", "'Total'.*--skip-last 1", {"skip_last": 1}),
    "full title": ("a,b,c,d\n" + CLEAN, "Unknown column 'y'.*--skip", {"skip": 1}),
    "other delimiter": (CLEAN.replace(",", "~"), "--delimiter", {"delimiter": "~"}),
}


@pytest.mark.parametrize("name", SETTLED)
def test_the_message_names_the_option_that_settles_it(read, name):
    content, message, options = SETTLED[name]
    with pytest.raises(tw.TermwiseError, match=message):
        read(content)
    assert read(content, **options) == TABLE


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [("y;x\n1;1,250\n5;2\n", 1250, 1.25), ("y;x\n1;1.250\n5;2\n", 1.25, 1250)],
)
def test_decimals_or_thousands(read, text, point, comma):
    with pytest.raises(tw.TermwiseError, match=r"decimals or thousands. Set --decimal"):
        read(text)
    assert read(text, decimal=".")["x"] == [point, 2]
    assert read(text, decimal=",")["x"] == [comma, 2]


def test_day_or_month_first(read):
    text = "y,day\n1,01/01/2024\n5,01/02/2024\n"
    with pytest.raises(tw.TermwiseError, match=r"'01/02/2024' in row 2 .* --date-format %d/%m/%Y"):
        read(text)
    assert read(text, date_format="%d/%m/%Y")["day"][1] == datetime.datetime(2024, 2, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "5,25,3,2024-01-01,None\n", "Row 5 below the header has 5 cells"),
        (CLEAN + "5,25,3,2024-01-01,\n", "Row 5 below the header has 5 cells"),
        (CLEAN.replace("-2.25,,", "-2.25,"), "Row 2 below the header has 3 cells"),
        (HEADER + "".join(f"{k},{s}" for k, s in enumerate(LINES)), "Row 1 .* has 5 cells"),
        (CLEAN.replace("Zürich", '"Zürich'), "quote"),
        (CLEAN.replace("day", "x"), "More than one column is called 'x'"),
        (CLEAN.replace("2024-03-25", "2024-02-30"), "'2024-02-30' in row 2"),
        (CLEAN.replace("3.125", '"3,12"'), "--decimal"),
        ("y,x\n1,0\n2,1\n3,?\n4,1\n", r"'x' has '\?'"),
        ("y,x\n1,5%\n2,7%\n", "without units"),
        ("", "empty"),
        ("\n,,\n", "empty"),
    ],
)
def test_a_damaged_file_is_refused(read, text, message):
    with pytest.raises(tw.TermwiseError, match=message):
        read(text)


def test_labels_stay_labels(read):
    text = "y,code,id,size\n1,1_0,90071992547409921,1\n5,2_0,90071992547409922,2\n3,1_0,7,3+\n"
    assert (
        read(text, "y ~ code + factor(size)")
        == read(text, "y ~ code", text=("size",))
        == {
            "y": [1, 5, 3],
            "code": ["1_0", "2_0", "1_0"],
            "id": ["90071992547409921", "90071992547409922", "7"],
            "size": ["1", "2", "3+"],
        }
    )


def test_na_among_labels_is_a_level_until_told(read):
    text = "y,land,ok\n1,NA,TRUE\n5,ZA,false\n"
    with pytest.warns(tw.TermwiseWarning, match="na='NA'"):
        assert read(text) == {"y": [1, 5], "land": ["NA", "ZA"], "ok": [1, 0]}
    assert read(text, na=("NA",))["land"] == [None, "ZA"]


def test_options_for_what_looks_like_a_number(read):
    assert read(dated("%Y%m%d"), date_format="%Y%m%d") == TABLE
    assert read(CLEAN.replace(",,", ",-999.0,"), na=("-999",)) == TABLE


def test_an_empty_cell_of_a_single_column_is_a_missing_value(read):
    assert read('y\n3\n\n""\n4\n\n', "y ~ 1") == {"y": [3, None, 4]}


def test_a_counting_column_can_be_used(read):
    text = b"y,x,id\n3,1,1\n5,7,2\n4,2,3\n9,0,4\n"
    assert termwise("fit", "-", "y ~ .", "--json", stdin=text).json["terms"] == ["x"]
    assert termwise("fit", "-", "y ~ . + id", "--json", stdin=text).json["terms"] == ["x", "id"]
    with pytest.warns(tw.TermwiseWarning, match="counts up"):
        assert "week" in read("y,week\n3,1\n5,2\n4,3\n")


QUOTED = CLEAN.replace("north side", '"north side"')
SPACED = [line.replace(",,", ",NA,").split(",") for line in QUOTED.splitlines()]


@pytest.mark.parametrize(
    "text",
    [QUOTED.replace(",", " "), "".join(" ".join(f"{c:>13}" for c in r) + "  \n" for r in SPACED)],
    ids=["single spaces and an empty cell", "aligned"],
)
def test_spaces_between_cells(read, text):
    assert read(text, delimiter=" ") == TABLE


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_row_names_as_r_writes_them(read, gap):
    header, *rows = map(gap.join, SPACED)
    text = "\n".join([header, *(f'"{k}"{gap}{row}' for k, row in enumerate(rows))])
    with pytest.warns(tw.TermwiseWarning, match="no name"):
        assert read(text, delimiter=gap) == TABLE


def test_read_gives_a_dict_that_pandas_takes(tmp_path):
    (path := tmp_path / "a.csv").write_text(EUROPEAN.replace(";;", ";?;"), encoding="utf-8")
    with pytest.raises(tw.TermwiseError, match=r"set na='\?'"):
        tw.read(path)
    assert list(tw.read(path, columns=["zone", "y"])) == ["zone", "y"]
    found = pd.DataFrame(tw.read(path, na="?"))
    pd.testing.assert_frame_equal(found, pd.DataFrame(TABLE), check_dtype=False)
    for options, message in [
        ({"format": "xls"}, "format="),
        ({"skip": "1"}, "whole number"),
        ({"delimiter": 1}, "takes text"),
    ]:
        with pytest.raises(tw.TermwiseError, match=message):
            tw.read(path, **options)
    with pytest.raises(tw.TermwiseError, match="No such file"):
        tw.read(tmp_path / "absent.csv")


def test_an_unused_column_does_no_harm():
    text = b"y,x,day,z,z\n1,1,01/02/2024,?,1\n3,2,02/01/2024,1,1\n5,3,01/02/2024,2,1\n"
    fitted = termwise("fit", "-", "y ~ x", "--json", stdin=text).json
    assert fitted["coef"] == pytest.approx({"Intercept": -1, "x": 2})


def test_a_late_surprise_in_a_long_file_is_seen(read):
    with pytest.raises(tw.TermwiseError, match="in row 30001"):
        read("y,x\n" + "1,2.5\n" * 30_000 + "1,?\n")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_excel(read, tmp_path):
    rows = [list(TABLE), *zip(*TABLE.values(), strict=True)]
    assert read(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows)) == TABLE
    assert read(tmp_path / "a.xlsx", decimal=",") == TABLE
    with pytest.warns(tw.TermwiseWarning, match="Sales"):
        assert read(workbook(tmp_path / "b.xlsx", data=[["Sales"], [], *rows])) == TABLE
    two = workbook(tmp_path / "c.xlsx", old=rows[:3], new=rows)
    with pytest.raises(tw.TermwiseError, match=r"'old', 'new'. Name one with --sheet"):
        read(two)
    assert read(two, sheet="new") == TABLE


def test_durations_in_a_workbook_are_days(read, tmp_path):
    rows = [["y", "x"], *([k, datetime.timedelta(hours=18 * k)] for k in (1, 2, 3))]
    assert read(workbook(tmp_path / "a.xlsx", data=rows))["x"] == [0.75, 1.5, 2.25]


def test_parquet(read, tmp_path):
    path = tmp_path / "a.parquet"
    frame = pd.DataFrame(TABLE).astype({"x": "Int16", "zone": "category", "y": "float32"})
    frame.to_parquet(path)
    assert read(path) == TABLE
    frame.assign(nested=[{"a": [1]}] * 4, X="9", day=frame["day"].dt.tz_localize("UTC")).to_parquet(
        path
    )
    assert read(path).items() > (TABLE | {"X": ["9"] * 4}).items()
    frame.iloc[[3, 0, 2]].to_parquet(path)
    with pytest.warns(tw.TermwiseWarning, match="no name"):
        assert list(read(path)) == list(TABLE)


def test_rare_numbers_in_parquet(read, tmp_path):
    wide = pa.array([Decimal("0.1"), None], pa.decimal256(50, 2))
    pq.write_table(pa.table({"y": np.array([1, 2], "float16"), "x": wide}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == {"y": [1, 2], "x": [0.1, None]}


@pytest.mark.parametrize("kind", ["excel", "parquet"])
def test_another_format_than_was_said(read, kind):
    with pytest.raises(tw.TermwiseError, match="cannot be read as"):
        read(CLEAN, format=kind)


def test_a_name_is_never_a_pattern(read, tmp_path):
    (tmp_path / "a1.csv").write_text("y\n1\n")
    (tmp_path / "a[1].csv").write_text(CLEAN, encoding="utf-8")
    assert read(tmp_path / "a[1].csv") == TABLE


def test_the_reader_can_reach_nothing_but_its_copy(tmp_path):
    other = tmp_path / "other.csv"
    other.write_text("y\n1\n")
    with open_sheet("example:mtcars", Reading()) as sheet:
        for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
            assert sheet.database.sql(f"select current_setting('{setting}')").fetchall() == [
                (False,)
            ]
        with pytest.raises(duckdb.PermissionException):
            sheet.database.read_csv(str(other))


@pytest.mark.parametrize("twin", ["ZÜRICH", "Zu\u0308rich", "Zürich."])
def test_one_label_spelt_two_ways(read, twin):
    content = "y,zone\n" + "1,Zürich\n2,Bern\n" * 3 + f"3,{twin}\n"
    with pytest.raises(tw.TermwiseError, match=r"row 7 .*'Zürich' spelt another way.*--text"):
        read(content)
    assert read(content, "y ~ factor(zone)")["zone"][-1] == twin


@pytest.mark.parametrize("cell", ["+-5", "1_0", "nan(1)"])
def test_what_only_the_reader_takes_for_a_number_is_refused(read, cell):
    with pytest.raises(tw.TermwiseError, match="row 3"):
        read(f"y,x\n1,1\n2,2\n3,{cell}\n4,4\n")
