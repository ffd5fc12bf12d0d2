#!/usr/bin/env bash
# Runs a recipe of the justfile. On first use it installs `just` and the linters from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"

tools=${LAB_TOOLS:-$HOME/.cache/fractald-lab}/dev
if [[ ! -f $tools/installed ]]; then
  command -v micromamba >/dev/null || { echo "micromamba is needed and is not on PATH" >&2; exit 1; }
  echo "installing just, shellcheck and ruff in $tools" >&2
  rm -rf "$tools"
  micromamba create -y -q -p "$tools" --override-channels -c conda-forge just shellcheck ruff >&2
  touch "$tools/installed"
fi
PATH=$tools/bin:$PATH exec just "$@"
