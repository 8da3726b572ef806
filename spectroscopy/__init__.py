"""What the trainer and the station must agree on: spectra, files, and the model."""
