"""`make` sets up .venv on machines that we do not have, played here by stub programs."""

import os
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
PLAIN = "torch==2.16.0 -e .[course]"


class Machine:
    def __init__(self, folder):
        self.folder, self.programs = folder, folder / "my programs"
        self.programs.mkdir()
        (folder / "tools").mkdir()
        for name in ".python-version", "Makefile", "settings.ini", "setup.py", "tools/set_up.sh":
            shutil.copy(ROOT / name, folder / name)
        for name in "make sh rm mkdir touch cp".split():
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
    machine.python("3.15.1")
    assert machine.make() == ([f"3.15.1 {PLAIN}"], "")
    assert machine.make(".venv/dev") == (["3.15.1 torch==2.16.0 -e .[dev]"], "")
    assert machine.make() == ([], "")


def test_an_old_python_is_named_and_a_newer_one_is_found(machine):
    assert "python3 is not installed" in machine.make()[1]
    machine.python("3.14.8", platform="Darwin arm64 14.0")
    assert "3.15 or later, and python3 is Python 3.14.8" in machine.make()[1]
    machine.python("3.15.2", "python3.15", "Darwin arm64 14.0")
    assert machine.make() == ([f"3.15.2 {PLAIN}"], "")


@pytest.mark.parametrize(
    ("platform", "reason"),
    [("Darwin x86_64 15.1", "Intel Macs"), ("Darwin arm64 13.7.1", "macOS 14")],
)
def test_a_mac_without_torch_is_told_why(machine, platform, reason):
    machine.python("3.15.1", platform=platform)
    installed, message = machine.make()
    assert reason in message and not installed
    assert not (machine.folder / ".venv").exists()


def test_a_venv_of_an_older_python_is_refused(machine):
    machine.python("3.15.1")
    machine.make()
    (machine.folder / ".python-version").write_text("3.16\n")
    os.utime(machine.folder / ".venv/course", (0, 0))
    installed, message = machine.make()
    assert "older than 3.16: delete .venv" in message and not installed


def test_a_retry_starts_clean(machine):
    machine.python("3.15.1")
    machine.python("3.15.2", "other")
    (machine.folder / "offline").touch()
    assert machine.make()[1]
    (machine.folder / "offline").unlink()
    retry = machine.make(".venv/course", f"PYTHON={machine.programs / 'other'}")
    assert retry == ([f"3.15.2 {PLAIN}"], "")


def test_a_venv_that_was_in_use_is_never_deleted(machine):
    machine.python("3.15.1")
    machine.make()
    (machine.folder / "offline").touch()
    for _ in range(2):
        assert machine.make(".venv/dev")[1]
    (machine.folder / ".venv/bin/python").unlink()
    assert "delete .venv" in machine.make(".venv/dev")[1]
    assert (machine.folder / ".venv/course").exists()
