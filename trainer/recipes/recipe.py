"""Reading a recipe, and turning its steps into parts."""

import inspect
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from spectroscopy.errors import InputError, choices
from trainer.recipes.steps import STEPS, TUNERS, Entry

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from trainer.progress import Progress
    from trainer.recipes.fitting import Fitted

_FOLDER = Path(__file__).parent
# The run supplies these to every step that takes them.
_SUPPLIED = {"axis", "random_state", "task"}


@dataclass(frozen=True)
class Step:
    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def role(self) -> str:
        return STEPS[self.name].role

    def takes(self, key: str) -> bool:
        return key in _keys(STEPS[self.name].load())

    def build(self, classes: bool) -> Any:
        """The unfitted part. A setting that only the other task has is left out."""
        kind = STEPS[self.name].load(classes)
        own = {key: value for key, value in self.settings.items() if key in _keys(kind)}
        if "tuner" in own:
            own["tuner"] = build_tuner(own["tuner"])
        return kind(**own)


@dataclass(frozen=True)
class Recipe:
    name: str
    steps: tuple[Step, ...]
    description: str = ""
    recovery: bool = False
    """Whether to report recovery, 100 * predicted / reference."""

    def fit(
        self,
        values: "ArrayLike",
        target: "ArrayLike",
        *,
        groups: "ArrayLike | None" = None,
        axis: "ArrayLike | None" = None,
        seed: int = 0,
        ranges: Sequence[tuple[float, float]] = (),
        progress: "Progress | None" = None,
    ) -> "Fitted":
        """Fit to [rows, channels] `values`. A text `target` is classes, and numbers a quantity.

        No fold parts the rows of one of `groups`. `axis` holds the channels' positions, and
        `ranges` the stretches of it to keep.
        """
        from trainer.recipes.fitting import fit_recipe

        steps = (Step("crop", {"ranges": ranges}), *self.steps) if len(ranges) else self.steps
        return fit_recipe(replace(self, steps=steps), values, target, groups, axis, seed, progress)


class _File(msgspec.Struct):
    step: list[dict[str, Any]]
    description: str = ""
    recovery: bool = False


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def recipe_file(name_or_path: str | Path) -> Path:
    if isinstance(name_or_path, str) and name_or_path in recipe_names():
        return _FOLDER / f"{name_or_path}.toml"
    if not Path(name_or_path).is_file():
        raise InputError(
            f"'{name_or_path}' is neither a recipe's name nor a file. "
            f"{choices(str(name_or_path), recipe_names())}"
        )
    return Path(name_or_path)


def load_recipe(name_or_path: str | Path) -> Recipe:
    """A built-in recipe by name, or a TOML file. Every step and setting is checked at once."""
    path = recipe_file(name_or_path)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _refuse_unknown(content, _File.__struct_fields__, "a recipe")
        file = msgspec.convert(content, _File)
        steps = tuple(_numbered(number, table) for number, table in enumerate(file.step, 1))
        if [step.role == "model" for step in steps] != [False] * (len(steps) - 1) + [True]:
            models = ", ".join(name for name, entry in STEPS.items() if entry.role == "model")
            raise InputError(f"the last step, and no other, must be a model ({models}).")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the recipe as UTF-8.") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a recipe: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    # A changed copy must not pass for the built-in recipe whose name it kept.
    name = path.stem if path.parent == _FOLDER else path.name
    return Recipe(name, steps, file.description, file.recovery)


def read_step(table: Mapping[str, Any]) -> Step:
    """A step from its table, checked."""
    from trainer.settings import check_settings

    _, settings = _look_up(table, STEPS, "step")
    step = Step(table["name"], settings)
    check_settings(step.build(classes=False))
    cv = settings.get("cv", "loo")
    if cv != "loo" and (type(cv) is not int or cv < 2):
        raise InputError(f'cv = {cv!r} is not allowed. Give 2 or more folds, or "loo".')
    for key in ("C", "gamma"):
        if key in settings and "tuner" in settings:
            raise InputError(
                f"{key} is set, and a tuner would replace it. To hold it during the search, give "
                f"log2_{key} the same value at both ends."
            )
    return step


def build_tuner(table: Any) -> Any:
    """A tuner from its name, or from a table of its name and settings."""
    from trainer.settings import check_settings

    entry, settings = _look_up(
        table if isinstance(table, dict) else {"name": table}, TUNERS, "tuner"
    )
    tuner = entry.load()(**settings)
    check_settings(tuner)
    return tuner


def _numbered(number: int, table: Mapping[str, Any]) -> Step:
    try:
        return read_step(table)
    except InputError as error:
        raise InputError(f"step {number}: {error}") from None


def _look_up(
    table: Mapping[str, Any], known: Mapping[str, Entry], what: str
) -> tuple[Entry, dict[str, Any]]:
    settings = dict(table)
    name = settings.pop("name", None)
    if name is None:
        raise InputError(f'the {what} has no name. Add one, such as name = "{next(iter(known))}".')
    if not isinstance(name, str) or name not in known:
        raise InputError(f"there is no {what} '{name}'. {choices(str(name), known)}")
    _refuse_unknown(settings, _keys(known[name].load()), f"'{name}'")
    return known[name], settings


def _keys(kind: type) -> list[str]:
    return [key for key in inspect.signature(kind).parameters if key not in _SUPPLIED]


def _refuse_unknown(table: Mapping[str, Any], known: Sequence[str], owner: str) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"{owner} has no setting '{key}'. {choices(key, known)}")
