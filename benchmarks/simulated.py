"""Simulated tables of any size, for timing only."""

import numpy as np


def write_table(path, rows, channels):
    """Twelve overlapping bands with scatter and noise; `y` is a curved function of two of them."""
    rng, axis = np.random.default_rng(0), np.linspace(900, 1700, channels)
    bands = np.exp(-0.5 * ((axis - np.linspace(950, 1650, 12)[:, None]) / 45) ** 2)
    amounts = rng.uniform(0.2, 1, (rows, 12))
    spectra = amounts @ bands * rng.normal(1, 0.05, (rows, 1)) + rng.normal(0, 0.1, (rows, 1))
    spectra += rng.normal(0, 0.003, spectra.shape)
    y = 10 * amounts[:, 3] + 2 * np.sin(6 * amounts[:, 7]) + rng.normal(0, 0.1, rows)
    numbers = ",".join(["%.6f"] * (channels + 1))
    with path.open("w") as file:
        file.write(",".join(["id", "split", "y", *(f"{nm:.3f}" for nm in axis)]) + "\n")
        for row in range(rows):
            side = "test" if row % 5 == 0 else "train"
            file.write(f"s{row},{side},{numbers % (y[row], *spectra[row])}\n")
    return path
