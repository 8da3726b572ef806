"""Spectra and lab values in; one ONNX file and its report out."""
