"""How good the placements of place mode are, beside those of the stock scheduler."""
