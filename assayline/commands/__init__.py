"""One module per command, each with a click command called `command`.

A module imports its work inside the function, so that `--help` loads nothing heavy.
"""
