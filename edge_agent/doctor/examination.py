"""The checks of one station file, in order."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from edge_agent.doctor.broker import check_broker
from edge_agent.doctor.finding import Finding
from edge_agent.doctor.measuring import CHECKS, check_measuring
from edge_agent.doctor.permissions import check_permissions, is_running
from edge_agent.grading.product import Product, ProductSettings
from edge_agent.install.shelf import Shelf, in_force
from edge_agent.station.bench import load_models
from edge_agent.station.memory import Remembered, read_remembered
from edge_agent.station.settings import read_station_file
from spectroscopy.errors import InputError


def examine(path: str | Path) -> Iterator[Finding]:
    """Changes nothing in the state folder. A mistake in the file itself is an InputError."""
    settings, folder = read_station_file(Path(path)), Path(path).absolute().parent
    state_dir = folder / settings.station.state_dir
    permissions = check_permissions(settings, folder)
    yield permissions
    if running := is_running(state_dir):
        reason = "The station is running, and has the instrument. Stop it to check this."
        yield from (Finding(check, "skipped", reason) for check in CHECKS)
    elif permissions.verdict == "failed":
        yield from (Finding(check, "skipped", "It needs the permissions.") for check in CHECKS)
    else:
        try:
            products = [_product(product, folder, state_dir) for product in settings.product]
            unloadable = None
        except InputError as error:  # the instrument can be checked all the same
            products = [Product(ProductSettings(name="none"), ())]
            unloadable = Finding(CHECKS[-1], "failed", str(error))
        for finding in check_measuring(settings, folder, products, _remembered(state_dir)):
            yield unloadable if unloadable and finding.check == unloadable.check else finding
    yield from check_broker(settings, folder, running)


def _product(settings: ProductSettings, folder: Path, state_dir: Path) -> Product:
    """With the models that the station would run: pushed ones, unless the file's are newer."""
    models = load_models(settings, folder)
    filed = {model.card.target: model.hash for model in models}
    shelf = Shelf(state_dir / "models")
    for target, placed in in_force(shelf.history, settings.name).items():
        if placed.over == filed.get(target):
            models = [*(m for m in models if m.card.target != target), shelf.load(placed.hash)]
    return Product(settings, models)


def _remembered(state_dir: Path) -> Remembered:
    try:
        return read_remembered(state_dir)
    except msgspec.DecodeError:  # the station sets it aside, and starts with no references
        return Remembered()
