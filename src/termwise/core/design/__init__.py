"""From terms and a table to rows and columns."""
