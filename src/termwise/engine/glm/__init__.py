"""Maximum likelihood for any `Family`.

`quasi` fits many models at once, and passes on those that it cannot vouch for. `newton` fits
these, the folds and the models that are reported.
"""

from termwise.engine.glm.engine import GlmEngine

__all__ = ["GlmEngine"]
