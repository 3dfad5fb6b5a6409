"""One eqclass plugin of each form."""
