# shellcheck shell=bash
# Sourced by the other scripts: installs missing packages and builds. It prints only to the standard error.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)

# Each need is DEBIAN_PACKAGE=KIND:NAME, with a kind that `have` can look for.
# shellcheck disable=SC2034
build_needs=(gcc=command:cc libc6-dev=header:stdio.h make=command:make cmake=command:cmake pkg-config=command:pkg-config
    libsleef-dev=library:sleef libyaml-dev=library:yaml-0.1 libjansson-dev=library:jansson
    libxxhash-dev=library:libxxhash libzip-dev=library:libzip libvulkan-dev=library:vulkan glslang-dev=library:spirv
    libzstd-dev=library:libzstd liblz4-dev=library:liblz4 'g++=command:c++' 'mesa-vulkan-drivers=vulkan:icd.d/*.json')

# The path of a shared library, by its soname. A compiler that finds none repeats the name.
shared_library() { cc -print-file-name="$1"; }

have() {
    case $1 in
    command:*) command -v "${1#*:}" ;;
    file:*) [[ -e ${1#*:} ]] ;;
    library:*) pkg-config --exists "${1#*:}" ;;
    shared:*) [[ $(shared_library "${1#*:}") == /* ]] ;;
    header:*) echo "#include <${1#*:}>" | cc -E - ;;
    vulkan:*) compgen -G "/usr/share/vulkan/${1#*:}" || compgen -G "/etc/vulkan/${1#*:}" ;;
    python-header:*) [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/${1#*:} ]] ;;
    module:*) python3 -c "import ${1#*:}" ;;
    esac >/dev/null 2>&1
}

install_missing() {
    local need missing=() as_root=()
    for need in "$@"; do
        have "${need#*=}" || missing+=("${need%%=*}")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    if ! have command:apt-get || { ((EUID != 0)) && ! have command:sudo; }; then
        echo "conform: please install these packages (Debian's names), then run this again: ${missing[*]}" >&2
        exit 2
    fi
    echo "conform: installing ${missing[*]}" >&2
    # One unreachable source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get update -qq >&2 </dev/null || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null || {
        echo "conform: could not install ${missing[*]}" >&2
        exit 2
    }
}

# build FOLDER TARGET [CMAKE_OPTION]...: quiet unless it fails. The lock lets several commands start at once.
build() {
    local folder=$root/$1 target=$2
    shift 2
    mkdir -p "$folder"
    [[ -e $folder/conform ]] || echo "conform: building in $folder" >&2
    (
        ! have command:flock || flock 9
        {
            if (($#)) || [[ ! -e $folder/conform ]]; then cmake -S "$root" -B "$folder" "$@"; fi &&
                cmake --build "$folder" --target "$target" --parallel "$(getconf _NPROCESSORS_ONLN)"
        } >"$folder/build.log" 2>&1 </dev/null || {
            cat "$folder/build.log" >&2
            exit 2
        }
    ) 9>"$folder/build.lock"
}

# python_tools FOLDER PACKAGE...: a virtual environment with packages from PyPI.
python_tools() {
    local folder=$root/$1
    shift
    install_missing python3=command:python3 python3-venv=module:ensurepip
    [[ -x $folder/bin/pip ]] || python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
}

# torch_tools [PACKAGE]...: PyTorch and Triton for $torch_python, apart from the environment of scripts/test. They are
# several GB, which uv unpacks several times as fast as pip.
torch_python=$root/build-torch/python/bin/python
torch_tools() {
    python_tools build-torch/python uv
    "$torch_python" -m uv pip install --quiet torch==2.16.0 triton==3.9.0 numpy setuptools "$@" >&2
}
