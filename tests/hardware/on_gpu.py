"""What the scripts beside the case files share: each is a `cmd:` runner that answers with PyTorch's tensors."""

import os
from typing import NoReturn

import torch

from conform.serving import Kernel, Origin, Runner


def serve(kernel: Kernel, library: str) -> NoReturn:
    """REHEARSE=1 tries a script without a GPU. Its answers then count as software's."""
    driver = f"{library}, PyTorch {torch.__version__}"
    if os.environ.get("REHEARSE"):
        Runner(kernel, "cpu", Origin("CPU", driver)).main()
    target = "sm_{}{}".format(*torch.cuda.get_device_capability())
    Runner(kernel, "cuda", Origin(torch.cuda.get_device_name(), driver, hardware=True, target=target)).main()
