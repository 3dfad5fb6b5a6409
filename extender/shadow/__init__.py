"""`serve --shadow`: watches another scheduler and judges its placements, without writing."""
