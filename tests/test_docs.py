"""Runs the code in the README and the manual: each page in order, in a folder of its own.

A `python` block runs in the page's namespace. A block headed `title="path"` is written to that
file instead. Of a `bash` or `console` block, the `termwise` lines run; on a page that has written
files, so do `pip install ./folder` and `pytest`.
"""

import os
import re
import shlex
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import matplotlib
import pytest

from termwise.core.plugins import registry

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)(`{3,})(\w*)([^\n]*)\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
PYTHON = shlex.quote(sys.executable)
PROGRAMS = "".join(f'{name}() {{ {PYTHON} -m {name} "$@"; }}; ' for name in ("termwise", "pytest"))


def commands(language, text):
    """Each command, and whether the output shown under it is a refusal."""
    text = text.replace("\\\n", " ")
    if language != "console":
        return [(line.strip(), False) for line in text.splitlines()]
    steps = [step.partition("\n") for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]
    return [(line, bool(re.match(r"(?i)(termwise: )?error\b", shown))) for line, _, shown in steps]


class Reader:
    def __init__(self, monkeypatch):
        self.monkeypatch, self.namespace, self.has_files = (
            monkeypatch,
            {"__name__": "__main__"},
            False,
        )

    def follow(self, page):
        text = page.read_text(encoding="utf-8")
        for block in FENCE.finditer(text):
            language, body = block[3], textwrap.dedent(block[5])
            if title := re.search(r'title="([^"]+)"', block[4]):
                self.write(Path(title[1]), body)
            elif language == "python":
                above = "\n" * text.count(
                    "\n", 0, block.start(5)
                )  # tracebacks give the page's line
                exec(compile(above + body, str(page), "exec"), self.namespace)
            elif language in ("bash", "sh", "console"):
                for line, refused in commands(language, body):
                    self.type(line, refused)

    def write(self, path, body):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(body, encoding="utf-8")
        self.has_files = True

    def type(self, line, refused):
        if self.has_files and (local := re.fullmatch(r"pip install (?:-\S+ )*(\./\S+)", line)):
            self.install(Path(local[1]))
        elif re.match(r"(\w+=\S+ )*termwise ", line) or (
            self.has_files and line.startswith("pytest")
        ):
            shell = ["bash", "-o", "pipefail", "-c", PROGRAMS + line]
            done = subprocess.run(shell, capture_output=True, text=True, stdin=subprocess.DEVNULL)
            said = f"{line}\n{done.stdout}{done.stderr}"
            assert (done.returncode != 0) == refused and "Traceback" not in done.stderr, said

    def install(self, project):
        """Build the wheel, and unpack it where only this page will find it."""
        site, build = Path("site").resolve(), [sys.executable, "-m", "hatchling", "build"]
        subprocess.run([*build, "-t", "wheel"], cwd=project, check=True)
        with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
            wheel.extractall(site)
        self.monkeypatch.syspath_prepend(site)
        self.monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        self.monkeypatch.setattr(registry, "_installed", None)


@pytest.fixture
def reader(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_installed", None)
    yield Reader(monkeypatch)
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_code_runs(page, reader):
    reader.follow(page)


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("python\nassert 1 == 2", AssertionError),
        ("python\nnot python", NameError),
        ("bash\ntermwise no-such-command", AssertionError),
        ("console\n$ termwise plugins\nerror: this does not happen", AssertionError),
    ],
)
def test_a_wrong_page_fails(block, error, reader):
    reader.write(page := Path("page.md"), f"Text\n\n```{block}\n```\n")
    with pytest.raises(error):
        reader.follow(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
