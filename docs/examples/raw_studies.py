"""Write simulated raw files for the five studies: python raw_studies.py [FOLDER].

Each study's simulated spectra are turned back into what its instrument would save. STUDY/known
holds the training files, STUDY/lab.csv their lab values, and STUDY/new a few more to predict.
Nothing here was measured, so no figure from these files says anything about accuracy.
"""

import sys
from pathlib import Path

import numpy as np

from assayline.parts import simulate

NEW = 4


def bell(x, centre, width):
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def fluorescence(folder, axis, spectra):
    """Matrices with Rayleigh and Raman scatter, and the solvent as a blank."""
    excitation, emission = np.arange(350.0, 401, 5), np.arange(340.0, 561)[:, None]
    raman = 1 / (1 / excitation - 0.00036)
    solvent = 5 + 900 * bell(emission, excitation, 2.5) + 40 * bell(emission, raman, 2.5)
    header = ",".join(["em/ex", *(f"{nm:g}" for nm in excitation)])
    scans = {name: 100 * np.interp(emission, axis, y) for name, y in spectra.items()}
    for name, scan in {"blank": 0, **scans}.items():
        table = np.hstack([emission, solvent + scan * bell(excitation, 375, 20)])
        np.savetxt(folder / f"{name}.csv", table, "%.6g", ",", header=header, comments="")


def terahertz(folder, axis, spectra):
    """Two-column traces of 100 ps, and the empty cell as their reference."""
    time = np.arange(2000) * 0.05
    frequency = np.fft.rfftfreq(len(time), 0.05)
    pulse = np.fft.rfft(-(time - 40) * bell(time, 40, 0.2))
    for name, absorbance in {"reference": 0 * axis, **spectra}.items():
        passed = 10 ** (-np.interp(frequency, axis, absorbance) / 2)
        trace = np.column_stack([time, 0.002 + np.fft.irfft(pulse * passed)])
        header = "Time (ps)\tField"
        np.savetxt(folder / f"{name}.txt", trace, "%.7g", "\t", header=header, comments="")


def ft_nir(folder, axis, spectra):
    """Two scans of each wine, as JCAMP-DX transmittance from high wavenumbers to low."""
    noise = np.random.default_rng(0)
    for name, absorbance in spectra.items():
        for scan in (1, 2):
            light = 10 ** -(absorbance + noise.normal(0, 1e-4, len(axis)))
            points = "\n".join(
                f"{x:.3f} {y:.7f}" for x, y in zip(axis[::-1], light[::-1], strict=True)
            )
            (folder / f"{name}_{scan}.jdx").write_text(
                f"##TITLE={name}\n##JCAMP-DX=4.24\n##XUNITS=1/CM\n##YUNITS=TRANSMITTANCE\n"
                f"##FIRSTX={axis[-1]}\n##LASTX={axis[0]}\n##NPOINTS={len(axis)}\n"
                f"##XYDATA=(X++(Y..Y))\n{points}\n##END=\n"
            )


def cubes(folder, axis, spectra):
    """A dish on a dark belt under an uneven lamp, as ENVI cubes with white and dark."""
    line, sample = np.ogrid[:24, :32]
    dish = (np.hypot(line - 12, sample - 15) < 9)[..., None]
    lamp = 30000 * bell(sample, 16, 25)[..., None] * bell(axis, 750, 350)
    scenes = {name: np.where(dish, y / 2, 0.04) for name, y in spectra.items()}
    for name, reflectance in {"dark": 0 * dish, "white": 1 + 0 * dish, **scenes}.items():
        counts = np.rint(800 + lamp * reflectance).astype("<u2")
        counts.transpose(0, 2, 1).tofile(folder / f"{name}.raw")
        (folder / f"{name}.hdr").write_text(
            f"ENVI\nlines = 24\nsamples = 32\nbands = {len(axis)}\ndata type = 12\n"
            "interleave = bil\nwavelength units = nm\n"
            f"wavelength = {{{', '.join(f'{nm:.3f}' for nm in axis)}}}\n"
        )


def counts(folder, axis, spectra):
    """One table of detector counts from 350 nm, under a row each for dark and white."""
    wide = np.arange(350, 1801)
    lamp = 50000 * bell(wide, 1100, 500)
    rows = {"dark": 0, "white": 1} | {n: np.interp(wide, axis, y / 2) for n, y in spectra.items()}
    lines = [["id", *(f"{nm} nm" for nm in wide)]]
    lines += [[name, *np.rint(1200 + lamp * y).astype(int).astype(str)] for name, y in rows.items()]
    (folder / "counts.csv").write_text("".join(",".join(line) + "\n" for line in lines))


# Study -> how it is saved, its lab column, and how many samples to simulate.
STUDIES = {
    "sorbate": (fluorescence, "sorbate", 22),
    "rapeseed-oil": (terahertz, "oil", 48),
    "rice-wine": (ft_nir, "phenols", 30),
    "milk": (cubes, "protein", 40),
    "oranges": (counts, "pesticide", 144),
}


def write_study(root, study):
    """Returns the simulation, whose last rows are the new ones."""
    save, target, rows = STUDIES[study]
    made = simulate(study, rows=rows + NEW)
    names = [f"s{number:03}" for number in range(1, rows + NEW + 1)]
    for part, among in (("known", slice(rows)), ("new", slice(rows, None))):
        folder = root / study / part
        folder.mkdir(parents=True, exist_ok=True)
        save(folder, made.axis, dict(zip(names[among], made.values[among], strict=True)))
    lab = [("id", target, "item"), *zip(names[:rows], made.target, made.groups, strict=False)]
    (root / study / "lab.csv").write_text("".join("{},{},{}\n".format(*row) for row in lab))
    return made


if __name__ == "__main__":
    for name in STUDIES:
        write_study(Path(sys.argv[1] if len(sys.argv) > 1 else "."), name)
