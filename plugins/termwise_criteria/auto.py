"""The default criterion."""

from attrs import frozen

from termwise.contracts import Context, Criterion, Fits, Floats
from termwise_criteria.guarded import GuardedBIC, GuardedCV, distinct_rows


@frozen
class Auto(Criterion):
    """The guarded BIC, or the guarded cross-validation if there are groups or an order."""

    def prepare(self, context: Context) -> Criterion:
        if context.groups is not None or context.order is not None:
            return GuardedCV()  # the rows are not independent, as a likelihood would have them
        return GuardedBIC(1) if context.n_candidates >= distinct_rows(context) else GuardedBIC()

    def score(self, fits: Fits, context: Context) -> Floats:
        return self.prepare(context).score(fits, context)

    def floor(self, fits: Fits, context: Context) -> Floats:
        return self.prepare(context).floor(fits, context)
