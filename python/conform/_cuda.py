"""What NVIDIA's driver says about its first device."""

import ctypes

MAJOR, MINOR = 75, 76  # CUdevice_attribute.


def is_emulated() -> bool:
    """Whether the driver is that of `conform emulate`, whose results must never pass for a GPU's."""
    return hasattr(ctypes.CDLL("libcuda.so.1"), "conform_driver_configure")


def describe_device() -> tuple[str, int]:
    """Its name, and its compute capability times ten."""
    driver, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(256)
    major, minor = ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetName(name, len(name), 0):
        raise RuntimeError("the NVIDIA driver reports no GPU")
    driver.cuDeviceGetAttribute(ctypes.byref(major), MAJOR, 0)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), MINOR, 0)
    return name.value.decode(), 10 * major.value + minor.value
