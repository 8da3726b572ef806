"""What a test needs from outside the checkout. A missing thing skips it, with the install hint."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}: put the shared data folder beside the checkout")
    return path


def program(name, package=None):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if path is None:
        pytest.skip(f"needs {name}: sudo apt-get install {package or name}")
    return path
