"""`make` sets up .venv on machines that we do not have, played here by stub programs."""

import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

PYTHON = """#!/bin/sh
case "$*" in
  --version) echo Python {version} ;;
  *version_info*) exec {real} -S -c "import sys; sys.version_info = {info}; $2" ;;
  *platform*) echo {platform} ;;
  "-m venv"*) mkdir -p .venv/bin; cp "$0" .venv/bin/python; cp "$0" .venv/bin/python3 ;;
  "-m pip"*) shift 4; echo "{version} $*" >> installed; test ! -e offline ;;
esac
"""
PLAIN = "torch==2.13.0 -e .[course]"


class Machine:
    def __init__(self, folder):
        self.folder, self.programs = folder, folder / "my programs"
        self.programs.mkdir()
        (folder / "tools").mkdir()
        for name in "Makefile", "settings.ini", "setup.py", "tools/set_up.sh":
            shutil.copy(ROOT / name, folder / name)
        for name in "make sh sed awk rm mkdir touch cp".split():
            (self.programs / name).symlink_to(shutil.which(name))

    def program(self, name, text):
        (self.programs / name).write_text(text)
        (self.programs / name).chmod(0o755)

    def python(self, version, name="python3", platform="Linux x86_64"):
        info = tuple(map(int, version.split(".")))
        self.program(
            name,
            PYTHON.format(version=version, info=info, platform=platform, real=sys.executable),
        )

    def make(self, *arguments):
        """What pip was asked to install, and the message if set-up failed."""
        log = self.folder / "installed"
        log.write_text("")
        run = subprocess.run(
            ["make", *(arguments or [".venv/course"])],
            cwd=self.folder,
            env={"PATH": str(self.programs)},
            capture_output=True,
            text=True,
        )
        return log.read_text().splitlines(), run.stderr if run.returncode else ""


@pytest.fixture
def machine(tmp_path):
    if not shutil.which("make"):
        pytest.skip("This needs make.")
    return Machine(tmp_path)


def test_each_extra_is_installed_once(machine):
    machine.python("3.11.7")
    assert machine.make() == ([f"3.11.7 {PLAIN}"], "")
    assert machine.make(".venv/dev") == (["3.11.7 torch==2.13.0 -e .[dev]"], "")
    assert machine.make() == ([], "")


def test_an_old_python_is_named_and_a_newer_one_is_found(machine):
    assert "python3 is not installed" in machine.make()[1]
    machine.python("3.9.6", platform="Darwin arm64")
    assert "3.11 or later, and python3 is Python 3.9.6" in machine.make()[1]
    machine.python("3.12.1", "python3.12", "Darwin arm64")
    assert machine.make() == (["3.12.1 torch<=2.13.0 -e .[course]"], "")


def test_an_intel_mac_is_told_why(machine):
    machine.python("3.12.1", platform="Darwin x86_64")
    installed, message = machine.make()
    assert "Intel Macs" in message and not installed
    assert not (machine.folder / ".venv").exists()


def test_a_retry_starts_clean(machine):
    machine.python("3.11.7")
    machine.python("3.12.1", "other")
    (machine.folder / "offline").touch()
    assert machine.make()[1]
    (machine.folder / "offline").unlink()
    retry = machine.make(".venv/course", f"PYTHON={machine.programs / 'other'}")
    assert retry == ([f"3.12.1 {PLAIN}"], "")


def test_a_venv_that_was_in_use_is_never_deleted(machine):
    machine.python("3.11.7")
    machine.make()
    (machine.folder / "offline").touch()
    for _ in range(2):
        assert machine.make(".venv/dev")[1]
    (machine.folder / ".venv/bin/python").unlink()
    assert "delete .venv" in machine.make(".venv/dev")[1]
    assert (machine.folder / ".venv/course").exists()


@pytest.mark.parametrize(
    ("card", "cuda_12"),
    [
        ("535.104.05, 7.5", True),
        ("580.65.06, 6.1", True),
        ("580.65.06, 7.5", False),
        ("570.86.16, 12.0", False),
        ("470.57.02, 7.5", False),
        ("NVIDIA-SMI has failed", False),
    ],
)
def test_torch_suits_the_driver_and_the_card(machine, card, cuda_12):
    machine.python("3.11.7")
    machine.program("nvidia-smi", f"#!/bin/sh\necho {card}")
    (*before, last), message = machine.make()
    assert [line.endswith("/cu126") for line in before] == [True] * cuda_12
    assert last.endswith(PLAIN) and not message
