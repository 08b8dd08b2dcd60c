# shellcheck shell=sh disable=SC2154
export PYTHONPATH="$checkout/python" PYTHONDONTWRITEBYTECODE=1
CONFORM_LIBRARY=$(dirname "$(command -v conform)")/libconform.so
export CONFORM_LIBRARY
