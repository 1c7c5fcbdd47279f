#!/bin/sh
# Make .venv and install the package in it with one extra: `sh tools/set_up.sh course`.
set -eu
TORCH=2.16.0
read -r least < .python-version

fail() {
  echo "$1" >&2
  exit 1
}

recent() {
  "$1" -c "import sys; sys.exit(sys.version_info < tuple(map(int, '$least'.split('.'))))" 2> /dev/null
}

# The first Python that is recent enough. A Mac's own python3 is not.
find_python() {
  if [ -n "${PYTHON:-}" ]; then set -- "$PYTHON"; else set -- python3 "python$least"; fi
  for python; do
    if recent "$python"; then return; fi
  done
  found=$("$1" --version 2> /dev/null) || found="not installed"
  fail "The course needs Python $least or later, and $1 is $found. Install one from https://www.python.org/downloads/, or name one: make lab PYTHON=/path/to/python3"
}

# Only a .venv that this script began and did not finish is ever deleted.
if [ -e .venv/unfinished ]; then rm -rf .venv; fi
if [ -e .venv ]; then
  python=.venv/bin/python
  recent $python || fail "The Python in .venv is missing or older than $least: delete .venv, then run make again."
else
  find_python
fi

case $("$python" -c "import platform; print(platform.system(), platform.machine(), platform.mac_ver()[0])") in
  "Darwin x86_64"*) fail "PyTorch no longer publishes builds for Intel Macs, and $python is an Intel program. On an Intel Mac, open the lessons in Colab. On Apple silicon, install a Python for arm64." ;;
  "Darwin arm64 1"[1-3].*) fail "PyTorch needs macOS 14 or later. Update macOS, or open the lessons in Colab." ;;
esac

if [ ! -e .venv ]; then
  mkdir .venv
  touch .venv/unfinished
  "$python" -m venv .venv
fi
echo "Installing the course in .venv, which takes a few minutes."
.venv/bin/python -m pip install -q "torch==$TORCH" -e ".[$1]"
rm -f .venv/unfinished
