"""The suite's stored expectations are what numpy works out, and not the interpreter's own output."""

import expectations
import pytest
from safetensors.numpy import load


@pytest.mark.parametrize("folder", expectations.FOLDERS)
def test_the_stored_file_is_what_numpy_works_out(folder: str) -> None:
    stored = load((expectations.ROOT / "yaml-cases" / folder / "expected.safetensors").read_bytes())
    worked = load(expectations.work_out(folder))
    assert {name: bits.tolist() for name, bits in stored.items()} == {
        name: bits.tolist() for name, bits in worked.items()
    }
