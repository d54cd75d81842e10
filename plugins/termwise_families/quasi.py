"""What the families that are searched by quasi-likelihood share."""

import numpy as np

from termwise.contracts import Floats, TermwiseError
from termwise_families.log_link import LogLinked

NEED_A_LIKELIHOOD = ("aic", "aicc", "bic", "bicc", "ebic")


class Quasi(LogLinked):
    """The variance is a function of the mean, times a dispersion that is estimated."""

    extra_parameters = 1

    def loglik(self, deviance: Floats, y: Floats, weights: Floats, trials: Floats) -> Floats:
        """Nelder and Pregibon's extended quasi-likelihood at its best dispersion, less a constant.

        That dispersion is D/n. The default criterion corrects it to Pearson's.
        """
        return np.asarray(-len(y) / 2 * np.log(deviance / len(y)))

    def check_criterion(self, name: str) -> None:
        if name in NEED_A_LIKELIHOOD:
            raise TermwiseError(
                f"{name} compares likelihoods, and the family {type(self).__name__.lower()} is "
                "fitted by quasi-likelihood. Leave out criterion=, or use cv."
            )
