"""What the commands that judge a model share: printing the verdict, and how to repeat the run."""

import os
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Iterable

import click


def print_verdict(paragraphs: Iterable[str], beside_json: bool = False) -> None:
    for paragraph in paragraphs:
        wrapped = textwrap.fill(paragraph, 100, break_on_hyphens=False)
        click.echo(wrapped, err=beside_json)


def command_line() -> str:
    """This run, quoted for the shell of this system."""
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote(["assayline", *sys.argv[1:]])
