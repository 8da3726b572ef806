"""The parts of the `folder` driver: what is in the folder, and what has been given before."""
