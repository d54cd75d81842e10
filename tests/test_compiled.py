"""Numba's cache never stops a kernel, and never serves an old one."""

import importlib
import os
import sys

import pytest

from termwise import compiled

INNER = "from termwise.compiled import kernel\n@kernel()\ndef inner():\n    return {}\n"
OUTER = """from cached_kernels.inner import inner, kernel
@kernel()
def outer():
    return inner()
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports a package of two kernels afresh, as a new process would."""
    package = tmp_path / "cached_kernels"
    package.mkdir()
    (package / "__init__.py").write_text(OUTER)
    (package / "inner.py").write_text(INNER.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")

    def forget():
        compiled._digest.cache_clear()
        for name in ("cached_kernels", "cached_kernels.inner"):
            sys.modules.pop(name, None)

    def load():
        forget()
        return importlib.import_module("cached_kernels").outer

    yield load
    forget()


def test_a_change_in_another_file_is_seen(load, tmp_path):
    assert load()() == 1
    (tmp_path / "cached_kernels" / "inner.py").write_text(INNER.format(22))
    assert load()() == 22


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_empty_file_is_replaced(load, tmp_path, suffix):
    load()()
    for file in tmp_path.rglob(f"*.{suffix}"):
        file.write_bytes(b"")
    for hits in (0, 1):
        outer = load()
        assert (outer(), outer.stats.cache_hits.total()) == (1, hits)


def test_a_full_disk_costs_only_the_cache(load, monkeypatch):
    def full(*paths):
        raise OSError(28, "No space left on device")

    outer = load()
    monkeypatch.setattr(os, "replace", full)
    assert outer() == 1
