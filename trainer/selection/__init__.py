"""Ways to choose the channels that carry the answer."""
