"""Cox's partial likelihood, with Efron's treatment of ties."""
