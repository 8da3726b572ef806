"""A page of spectra alone, for looking at a file before there is any model."""

from spectroscopy.spectra import Spectra
from trainer.report.document import document
from trainer.report.spectra_charts import spectra_charts


def render_spectra(spectra: Spectra) -> str:
    return document("overview.html", spectra=spectra, charts=list(spectra_charts(spectra)))
