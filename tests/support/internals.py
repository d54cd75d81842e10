"""The steps of a call, for tests that look inside one."""

from termwise import arguments
from termwise.testing.cases import make_posed


def prepare(formula, data, **options):
    return arguments.prepare(arguments.SearchArguments(formula, data, **options))


def solver_of(formula, data, **options):
    return make_posed(formula, data, **options).ranking.scorer.solver
