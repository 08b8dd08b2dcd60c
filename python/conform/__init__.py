"""The exact bits of GPU kernels, computed on a CPU, for numpy and torch arrays."""

from ._call import Error
from ._emulate import Emulation, emulate
from ._functions import InconclusiveWarning, Report, assert_conforms, explain, reference, save_case
from ._launch import KernelFault, Launch, Note, TensorMap, UncertainBits, launch
from ._shrink import Shrunk, shrink
from .serving import Skip, runner

__all__ = ["Error", "InconclusiveWarning", "Report", "Skip", "assert_conforms", "explain", "reference", "runner"]
__all__ += ["Emulation", "KernelFault", "Launch", "Note", "TensorMap", "UncertainBits", "emulate", "launch"]
__all__ += ["Shrunk", "save_case", "shrink"]
