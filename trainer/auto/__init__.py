"""The default recipe: many views of the spectra, an LS-SVM on each, and the best few averaged."""
