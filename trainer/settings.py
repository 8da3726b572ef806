"""The types of the parts' settings. A part's annotations are its rules, checked when it runs."""

from functools import cache
from typing import Annotated, Any, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta

from spectroscopy.errors import InputError

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Several = Annotated[int, Meta(ge=2, le=1_000_000)]
Population = Annotated[int, Meta(ge=4, le=10_000)]
Order = Annotated[int, Meta(ge=0, le=10)]
Positive = Annotated[float, Meta(gt=0, le=1e300)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Share = Annotated[float, Meta(ge=0, le=1)]
Exponent = Annotated[float, Meta(ge=-60, le=60)]

# These hold arrays or objects, which the code that uses them checks.
_UNCHECKED = {"axis", "cv", "tuner", "random_state"}


def check_settings(part: Any) -> None:
    kind: type = type(part)
    rules = _rules(kind)
    for name, value in part.get_params(deep=False).items():
        if name in _UNCHECKED or name not in rules:
            continue
        try:
            msgspec.convert(_plain(value), rules[name])
        except msgspec.ValidationError as error:
            raise InputError(f"{name} = {value!r} is not allowed. {error}.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


@cache
def _rules(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)
