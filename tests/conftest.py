import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=1500, derandomize=False
)
settings.load_profile(os.getenv("HYPOTHESIS_PROFILE", "quick"))


def refuse_skip(report):
    """In CI a skip is a failure, so that no test can vanish unnoticed."""
    if report.skipped and os.getenv("CI", "").lower() in ("true", "1"):
        reason = vars(report).pop("wasxfail", None)
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped in CI: {reason or report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return refuse_skip((yield))
