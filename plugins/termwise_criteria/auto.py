"""The default criterion."""

from attrs import frozen

from termwise.contracts import Context, Criterion, Fits, Floats
from termwise_criteria.guarded import GuardedBIC
from termwise_criteria.held_out import CV

FEW = 15
"""Up to this many candidates, plain cross-validation predicts as well as with a charge for luck."""


@frozen
class Auto(Criterion):
    """Cross-validation with groups or order; else the guarded BIC. Both are stricter if wide."""

    def prepare(self, context: Context) -> Criterion:
        if context.groups is not None or context.order is not None:
            # The rows are not independent, as a likelihood would have them.
            return CV(gamma=1) if context.n_candidates > FEW else CV()
        return GuardedBIC(1) if context.n_candidates >= context.n else GuardedBIC()

    def score(self, fits: Fits, context: Context) -> Floats:
        return self.prepare(context).score(fits, context)

    def floor(self, fits: Fits, context: Context) -> Floats:
        return self.prepare(context).floor(fits, context)
