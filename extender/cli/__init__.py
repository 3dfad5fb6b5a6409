"""The `eqclass` command. Heavy modules are imported inside the commands, so that start-up stays quick."""
