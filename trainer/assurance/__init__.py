"""What lets a model say how sure it is, and when it should not answer."""
