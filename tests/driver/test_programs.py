"""The command, and programs that nvcc builds under it."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from emulation import HERE, conform, emulate, toolkit

SMALL = "__global__ void k() {}\nint main() { k<<<1, 1>>>(); return cudaDeviceSynchronize() != cudaSuccess; }\n"


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Without the emulation's help it would have no PTX, and its own search path leads to NVIDIA's runtime."""
    path = tmp_path_factory.mktemp("program") / "program"
    search = f"-Xlinker=--disable-new-dtags,-rpath={toolkit()}/lib"
    built = emulate(
        toolkit() / "bin/nvcc", "-gencode", "arch=compute_90,code=sm_90", search, HERE / "program.cu", "-o", path
    )
    assert (built.returncode, built.stderr) == (0, "conform: no kernel was launched on the emulated sm_90\n")
    return path


@pytest.mark.parametrize(
    ("action", "status", "printed", "said"),
    [
        ("sum", 0, "each 31, total 992, calls 1\n", "21 launches on the emulated sm_90, 0 faults"),  # 1 + 3 * 10.
        ("cooperative", 0, "5 blocks\n", "1 launch"),
        ("overrun", 1, "cudaErrorIllegalAddress\n", "program.cu:21"),
        ("overrun", 1, "cudaErrorIllegalAddress\n", "out_of_bounds in fill: "),
        ("ignored-overrun", 1, "", "1 fault"),
        ("too-wide", 1, "cudaErrorInvalidConfiguration\n", "no kernel was launched"),
        ("graph", 1, "cudaErrorNotSupported\n", "does not implement cudaStreamBeginCapture"),
        ("time", 0, "", "not a GPU's"),
    ],
)
def test_a_program_runs_unchanged(program: Path, action: str, status: int, printed: str, said: str) -> None:
    ran = emulate(program, action)
    assert (ran.returncode, ran.stdout) == (status, printed), ran.stderr
    assert said in ran.stderr


@pytest.mark.parametrize(
    ("rule", "status"), [("unwritten_global:add_rows", 0), ("unwritten_global:fill", 1), ("race", 1)]
)
def test_a_kind_is_ignored_for_one_kernel(program: Path, rule: str, status: int) -> None:
    assert emulate(program, "unwritten", options=f"--ignore {rule}").returncode == status


def test_saved_launches_replay(program: Path, tmp_path: Path) -> None:
    for saved in "3 cases", "0 cases":  # `fill` with each value, and `add_rows`.
        assert f"saved {saved}" in emulate(program, "sum", options="--save cases", folder=tmp_path).stderr
    for runner in "none", "cuda:emulated":
        replayed = conform("run", tmp_path / "cases", "--runner", runner)
        assert replayed.returncode == 0 and " 0 failed, 0 skipped" in replayed.stdout, replayed.stdout + replayed.stderr
    assert "992" in next(tmp_path.glob("cases/*add_rows*.yaml")).read_text().partition("expect:")[2]


@pytest.mark.parametrize(("action", "said"), [("overrun", "out of bounds"), ("unwritten", "program.cu:25")])
def test_a_saved_fault_replays(program: Path, tmp_path: Path, action: str, said: str) -> None:
    path = emulate(program, action, options=f"--save {tmp_path}").stderr.partition("replay: conform run ")[2].split()[0]
    replayed = conform("run", path, "--runner", "none")
    assert replayed.returncode == 1 and said in replayed.stdout


@pytest.mark.parametrize(("options", "advice"), [("-cudart=static", "-cudart shared"), ("-cudart=none", "has no PTX")])
def test_a_program_that_cannot_run_is_told_what_to_do(tmp_path: Path, options: str, advice: str) -> None:
    (tmp_path / "k.cu").write_text(SMALL)
    runtime = [] if "static" in options else ["-l:libcudart.so.13"]
    command = ["nvcc", options, f"-L{toolkit()}/lib", *runtime, "-gencode", "arch=compute_90,code=sm_90", "k.cu"]
    subprocess.run(command, cwd=tmp_path, check=True)
    ran = emulate(tmp_path / "a.out")
    assert ran.returncode == 1 and ran.stderr.count(advice) == 2  # When it happens, and in the summary.


@pytest.mark.parametrize("options", ["-arch=sm_80", "-G -gencode=arch=compute_90,code=sm_90"])
def test_relocatable_device_code_is_linked(tmp_path: Path, options: str) -> None:
    built = emulate(toolkit() / "bin/nvcc", "-rdc=true", *options.split(), *HERE.glob("linked_*.cu"), folder=tmp_path)
    ran = emulate(tmp_path / "a.out", options=f"--save {tmp_path}")
    assert ran.stdout == "350\n", built.stderr + ran.stderr  # 10 * 2 * (2 * 3 + 1) + 200, and 10 more.
    assert "1 passed" in conform("run", tmp_path, "--runner", "none").stdout
    assert "linked_second.cu:8" in emulate(tmp_path / "a.out", "overrun").stderr


@pytest.mark.parametrize("linker", ["nvlink", "cuLink"])
@pytest.mark.parametrize("order", [1, -1])
def test_each_linked_file_keeps_its_options(tmp_path: Path, linker: str, order: int) -> None:
    """(1 + 2^-12)^2 is 1 + 2^-11 + 2^-24. Only a fused product keeps the last term when the others are taken off."""
    cubins = []
    for name, options in [("caller", ["--fmad=false"]), ("called", [])][::order]:
        cubins.append(tmp_path / f"{name}.cubin")
        words = ["-c", "-lineinfo", "-arch=sm_90", *options]
        subprocess.run([toolkit() / "bin/ptxas", *words, HERE / f"mixed_{name}.ptx", "-o", cubins[-1]], check=True)
    if linker == "nvlink":
        subprocess.run([toolkit() / "bin/nvlink", "-arch=sm_90", *cubins, "-o", tmp_path / "both.cubin"], check=True)
        cubins = [tmp_path / "both.cubin"]
    ran = emulate("python3", HERE / "link_at_run_time.py", *cubins, options=f"--save {tmp_path}/cases")
    assert ran.stdout == f"0.0 {2**-24}\n", ran.stderr
    assert "1 passed" in conform("run", tmp_path / "cases", "--runner", "none").stdout
    assert "is not given --fmad=false" in conform("run", tmp_path / "cases", "--runner", "cuda:emulated").stdout


@pytest.mark.parametrize("options", ["", "-lineinfo", "-G"])
@pytest.mark.parametrize("compiler", ["nvrtc", "nvJitLink"])
def test_a_cubin_that_is_made_at_run_time_has_its_ptx(compiler: str, options: str) -> None:
    options = "-g" if (compiler, options) == ("nvJitLink", "-G") else options
    ran = emulate("python3", HERE / "compile_at_run_time.py", toolkit() / "lib", compiler, *options.split())
    assert (ran.returncode, ran.stdout) == (0, "42\n"), ran.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("--target H100 sh -c true", 0, "no kernel was launched"),
        ("--target H100 -- false", 1, "no kernel"),
        ("--target H100 -- no-such-program", 127, "cannot run 'no-such-program'"),
        ("-- true", 2, "needs an NVIDIA target"),
        ("--target MI300X -- true", 2, "not gfx942"),
        ("--target H100 --ignore rase -- true", 2, "'race'"),
        ("--target H100", 2, "usage"),
    ],
)
def test_the_exit_status(arguments: str, status: int, said: str) -> None:
    ran = conform("emulate", *arguments.split())
    assert (ran.returncode, ran.stdout) == (status, "") and said in ran.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "printed"),
    [
        ("-L", 0, "GPU 0: NVIDIA H100 (emulated by conform)\n"),
        ("--query-gpu=compute_cap --format=csv,noheader", 0, "9.0\n"),
        ("-i 0 --query-gpu=index,memory.total --format=csv", 0, "index, memory.total [MiB]\n0, 81920 MiB\n"),
        ("--query-gpu=memory.free --format=csv,noheader,nounits", 0, "81920\n"),
        ("--query-gpu=name,power.draw --format=csv", 2, ""),
        ("--gpu-reset", 2, ""),
    ],
)
def test_nvidia_smi_describes_the_emulated_gpu(arguments: str, status: int, printed: str) -> None:
    ran = emulate("nvidia-smi", *arguments.split())
    assert (ran.returncode, ran.stdout) == (status, printed)
    assert ("does not implement nvidia-smi's" in ran.stderr) == bool(status)


def test_a_signal_reaches_the_command() -> None:
    command = [os.environ["CONFORM_PROGRAM"], "emulate", "--target", "T4", "--", "sh", "-c", "echo; exec sleep 30"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout and process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM


def test_another_driver_is_never_loaded(tmp_path: Path) -> None:
    (tmp_path / "libcuda.so.580.1").write_text("This stands for the machine's own driver.")
    code = f"import ctypes; print(ctypes.CDLL('{tmp_path}/libcuda.so.580.1').cuInit(0))"
    assert emulate("env", "LD_LIBRARY_PATH=", "python3", "-c", code).stdout == "0\n"


def test_the_runner_does_not_take_the_emulation_for_a_gpu() -> None:
    toolkit()  # For NVRTC.
    listed = emulate(Path(os.environ["CONFORM_PROGRAM"]).with_name("conform-cuda"), "--list").stdout
    assert '"kind": "software"' in listed and "hardware" not in listed
