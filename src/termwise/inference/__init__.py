"""Standard errors, tests, intervals and residuals."""
