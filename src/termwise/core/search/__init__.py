"""What every search shares: legality, scores, ranking, folds and the budget."""
