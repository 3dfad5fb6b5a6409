"""The checks of `eqclass doctor`."""
