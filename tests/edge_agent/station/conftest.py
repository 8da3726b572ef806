from contextlib import ExitStack, closing

import pytest

from tests.broker import Broker
from tests.rig import Rig


@pytest.fixture(scope="module")
def broker():
    with Broker() as broker:
        yield broker


@pytest.fixture
def make_rig(tmp_path, broker):
    with ExitStack() as rigs:
        yield lambda *args, **options: rigs.enter_context(
            closing(Rig(tmp_path, broker, *args, **options))
        )
