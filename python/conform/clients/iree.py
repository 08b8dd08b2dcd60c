"""Runs scatter, map_scatter, arg_compare and attention cases through IREE's LinalgExt ops."""

from pathlib import Path

from conform.clients import _options
from conform.clients._iree_device import Device
from conform.clients._linalg_ext import OPS
from conform.clients._mlir import Function
from conform.clients._scope import require_op_and_target
from conform.serving import Runner, Step


def main() -> None:
    parser = _options.make_parser("iree", __doc__, ["cpu", "vulkan", "cuda"])
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep compiled modules here, for this machine")
    parser.add_argument("--flag", action="append", default=[], help="one more for iree-compile, as --flag=--iree-...")
    parser.add_argument("--print-mlir", action="store_true", help="print each function before it is compiled")
    options = _options.parse(parser, "iree")
    device = Device(options.device, options.flag, options.cache)

    def kernel(step: Step) -> object:
        require_op_and_target(step, OPS)
        function = Function()
        OPS[step.op](function, step)
        if options.print_mlir:
            print(function.text())
        results = zip(function.outputs.items(), device.run(function), strict=True)
        return {name: array.reshape(shape) for (name, shape), array in results}

    Runner(kernel, origin=device.origin).main(options.folders)


if __name__ == "__main__":
    main()
