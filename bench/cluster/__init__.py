"""The stock scheduler beside eqclass, end to end on a real control plane."""
