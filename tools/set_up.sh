#!/bin/sh
# Make .venv and install the package in it with one extra: `sh tools/set_up.sh course`.
set -eu
TORCH=2.13.0
least=$(sed -n 's/^min_python = //p' settings.ini)

fail() {
  echo "$1" >&2
  exit 1
}

recent() {
  "$1" -c "import sys; sys.exit(sys.version_info < tuple(map(int, '$least'.split('.'))))" 2> /dev/null
}

# The first Python that is recent enough. A Mac's own python3 is not.
find_python() {
  if [ -n "${PYTHON:-}" ]; then set -- "$PYTHON"; else set -- python3 python3.13 python3.12 python3.11 python3.14; fi
  for python; do
    if recent "$python"; then return; fi
  done
  found=$("$1" --version 2> /dev/null) || found="not installed"
  fail "The course needs Python $least or later, and $1 is $found. Install one from https://www.python.org/downloads/, or name one: make lab PYTHON=/path/to/python3"
}

# PyPI's torch for Linux is built for CUDA 13, which needs driver 580 and a card of compute capability 7.5.
# The build for CUDA 12.6 runs from driver 525, on cards up to capability 9.
needs_cuda_12() {
  nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2> /dev/null |
    awk -F', ' 'NR == 1 { driver = $1 + 0; card = $2 + 0 }
      END { exit !(driver >= 525 && card < 10 && (driver < 580 || card < 7.5)) }'
}

# Only a .venv that this script began and did not finish is ever deleted.
if [ -e .venv/unfinished ]; then rm -rf .venv; fi
if [ -e .venv ]; then
  python=.venv/bin/python
  recent $python || fail "The Python in .venv is missing or older than $least: delete .venv, then run make again."
else
  find_python
fi

torch="torch==$TORCH"
case $("$python" -c "import platform; print(platform.system(), platform.machine())") in
  "Darwin x86_64") fail "PyTorch no longer publishes builds for Intel Macs, and $python is an Intel program. On an Intel Mac, open the lessons in Colab. On Apple silicon, install a Python for arm64." ;;
  # On macOS 13, pip has to settle for an earlier release.
  Darwin*) torch="torch<=$TORCH" ;;
esac

if [ ! -e .venv ]; then
  mkdir .venv
  touch .venv/unfinished
  "$python" -m venv .venv
fi
echo "Installing the course in .venv, which takes a few minutes."
if needs_cuda_12; then
  .venv/bin/python -m pip install -q "$torch" --index-url https://download.pytorch.org/whl/cu126
fi
.venv/bin/python -m pip install -q "$torch" -e ".[$1]"
rm -f .venv/unfinished
