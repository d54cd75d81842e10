"""Maximum likelihood for any smooth family.

`bfgs` fits many models at once, and passes on those that it cannot vouch for. `newton` fits
these, the folds and the models that are reported.
"""
