"""The page on the admin port, in a real browser."""
