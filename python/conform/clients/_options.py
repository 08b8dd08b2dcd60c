"""The command line that the clients share."""

import argparse
from collections.abc import Sequence
from pathlib import Path


def make_parser(client: str, description: str | None, devices: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m conform.clients.{client}", description=description)
    parser.add_argument("--device", choices=devices, default=devices[0], help="default: %(default)s")
    parser.add_argument("--print-baseline", action="store_true", help="print the known failures, for --baseline")
    parser.add_argument("folders", nargs="*", metavar="FOLDER", help="exchange folders; conform run adds one")
    return parser


def parse(parser: argparse.ArgumentParser, client: str) -> argparse.Namespace:
    options = parser.parse_args()
    if options.print_baseline:
        baseline = Path(__file__).with_name("baselines") / f"{client}-{options.device}.txt"
        print(baseline.read_text() if baseline.exists() else "version 1\n", end="")
        parser.exit()
    if not options.folders:
        parser.error(f"no folder; try: conform run CASES --runner 'cmd:{parser.prog}'")
    return options
