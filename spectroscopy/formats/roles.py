"""Telling references from samples: by a `reading` column, or by a name such as `white_ref`."""

import re
from typing import Literal

from spectroscopy.spectra import Spectra

Role = Literal["sample", "dark", "white", "reference"]

_ROLES: dict[str, Role] = {
    "dark": "dark",
    "darkref": "dark",
    "darkreference": "dark",
    "white": "white",
    "whiteref": "white",
    "whitereference": "white",
    "ref": "reference",
    "reference": "reference",
    "blank": "reference",
    "empty": "reference",
    "background": "reference",
}
_FILLERS = {
    *("sample", "sam", "signal", "scan", "spectrum", "trace", "cube", "crop", "counts", "current"),
    *("tile", "panel", "cell", "frame", "unitless", "a", "u", "au", "field"),
}
_ANY_ROLE = re.compile("|".join(_ROLES), re.IGNORECASE)


def may_be_reference(name: str) -> bool:
    return bool(_ANY_ROLE.search(name)) and name_parts(name)[0] != "sample"


def name_parts(name: str) -> tuple[Role, tuple[str, ...]]:
    """`dark_ref_12` -> dark, and what is left of the name to pair it with a sample: (`12`,)."""
    words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
    roles = [_ROLES[word] for word in words if word in _ROLES]
    rest = tuple(word for word in words if word not in _ROLES and word not in _FILLERS)
    return min(roles, key=lambda role: role == "reference", default="sample"), rest


def plain_role(name: str) -> Role:
    """The role of a name that says nothing else. `white wine 3` is a sample."""
    if not may_be_reference(name):
        return "sample"
    role, rest = name_parts(name)
    return role if all(word.isdigit() for word in rest) else "sample"


def role_column(spectra: Spectra) -> str | None:
    for name in filter(None, map(spectra.find_column, ("reading", "role"))):
        if any(plain_role(cell) != "sample" for cell in set(spectra.columns[name])):
            return name
    return None


def row_roles(spectra: Spectra) -> list[Role]:
    column = role_column(spectra)
    names = spectra.columns[column] if column else spectra.ids
    return [plain_role(name) for name in names]
