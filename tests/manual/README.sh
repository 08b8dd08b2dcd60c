# shellcheck shell=sh disable=SC2154
export PYTHONPATH="$checkout/python" PYTHONDONTWRITEBYTECODE=1
