"""Predicates of the user's own: CEL rules, plugins and delegates. They may be slow, so they are awaited."""
