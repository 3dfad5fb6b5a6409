"""An inventory service that is a delegate, and tells eqclass when it changes."""
