import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from edge_agent.station.settings import StationFile, read_station_file
from firmware_bridge.drivers import DRIVERS
from tests.firmware_bridge.board import AVR_FLAGS
from tests.needs import program

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "instruments.md").read_text("utf-8")

EXAMPLE = re.compile(r"```toml.*?\n(.*?)```", re.DOTALL)
LEAST = {
    "station": '[station]\nname = "a"\n',
    "instrument": '[instrument]\ndriver = "ocean-usb"\n',
    "mqtt": '[mqtt]\nurl = "mqtt://127.0.0.1"\n',
    "product": '[[product]]\nname = "a"\n',
}


def test_every_station_file_in_the_manual_and_every_part_of_one_is_valid(tmp_path):
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    for example in EXAMPLE.findall("".join(page.read_text("utf-8") for page in pages)):
        tables = tomllib.loads(example).keys()
        if tables & set(StationFile.__struct_fields__):
            rest = "".join(text for table, text in LEAST.items() if table not in tables)
            (tmp_path / "station.toml").write_text(example + rest)
            read_station_file(tmp_path / "station.toml")


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_driver_has_a_valid_station_file_and_all_its_keys_explained(driver, tmp_path):
    section = PAGE.partition(f"\n## {driver}\n")[2].partition("\n## ")[0]
    examples = EXAMPLE.findall(section)
    assert examples
    for example in examples:
        (tmp_path / "station.toml").write_text(EXAMPLE.findall(PAGE)[0] + example)
        assert read_station_file(tmp_path / "station.toml").instrument.driver == driver
    for key in DRIVERS[driver].__struct_fields__:
        assert f"`{key}`" in section or f"\n{key} = " in section


def test_the_documented_commands_build_the_firmware_that_was_tested(tmp_path):
    program("avr-gcc", "gcc-avr avr-libc")
    (tmp_path / "firmware_bridge").symlink_to(ROOT / "firmware_bridge")
    compiling, converting = re.findall(r"^\$ (avr-.*)", PAGE, re.MULTILINE)
    assert " ".join(AVR_FLAGS) in compiling
    for command in (compiling, converting):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    assert (tmp_path / "c12880ma.hex").read_text().endswith(":00000001FF\n")
