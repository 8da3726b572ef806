"""The `assayline` command: finds the subcommand, and turns a user's mistake into one message."""

import importlib
import pkgutil
from typing import Any

import click

from assayline import commands
from spectroscopy.errors import InputError


class _Mistake(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules(commands.__path__))
        return sorted(name for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _Mistake(str(error)) from None
        except OSError as error:
            if error.filename is None:
                raise
            raise _Mistake(f"{error.filename}: {error.strerror}.") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="assayline")
def main() -> None:
    """Test food by its spectrum: train a model, then run it on a station."""
