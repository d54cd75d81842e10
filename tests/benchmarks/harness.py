"""What the benchmarks share: timing, peers in R and the table of results.

A benchmark is a module `bench_*.py` with a generator `run(long)` of `Result`s. Slow cases run only
if `long`. A peer is timed if it is installed, and its answer must agree.
"""

import importlib.util
import json
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np


@dataclass
class Result:
    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    note: str = ""

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds if self.peer_seconds else None

    def __str__(self):
        peer = f"{self.peer_seconds:.3g}" if self.peer_seconds else ""
        ratio = f"{self.ratio:,.1f}" if self.ratio else ""
        missed = " (missed)" if self.ratio and self.target and self.ratio < self.target else ""
        target = f"{self.target:g}{missed}" if self.target else ""
        cells = (self.work, f"{self.seconds:.3g}", self.peer, peer, ratio, target, self.note)
        return f"| {' | '.join(cells)} |"


HEADER = "| Work | termwise, s | Peer | Peer, s | Ratio | Target | Note |\n|" + "---|" * 7


def timed(work, budget=1.5, warm=True):
    """The answer and the least time, over repeats that fit the budget, after one run to compile."""
    if warm:
        work()
    times = []
    while not times or (sum(times) < budget and len(times) < 50):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return answer, min(times)


def installed(module):
    return importlib.util.find_spec(module) is not None


@cache
def in_r(package):
    if not shutil.which("Rscript"):
        return False
    command = ["Rscript", "-e", f"library(jsonlite); library({package})"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def r_timed(package, work, answer, X, y, setup="", budget=1.5):
    """As `timed`, for the R expression `work` on X, y and their data frame d (x0, x1, ..., y).

    The R expression `answer` turns its value, `fit`, into JSON. (None, None) if not installed.
    """
    if not in_r(package):
        return None, None
    n, p = X.shape
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([X, y]).astype(float).T.tofile(Path(folder) / "data")
        script = f"""
            suppressMessages(library({package}))
            Z <- matrix(readBin("data", "double", {n * (p + 1)}), {n})
            X <- Z[, 1:{p}, drop = FALSE]; colnames(X) <- paste0("x", 0:{p - 1}); y <- Z[, {p + 1}]
            d <- data.frame(X, y = y)
            {setup}
            times <- c()
            while (sum(times) < {budget} && length(times) < 50) {{
              start <- Sys.time(); fit <- {work}
              times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
            }}
            jsonlite::write_json(list(answer = {answer}, seconds = min(times)), "out", digits = NA)
        """
        (Path(folder) / "run.R").write_text(script)
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        found = json.loads((Path(folder) / "out").read_text())
    return found["answer"], found["seconds"][0]
