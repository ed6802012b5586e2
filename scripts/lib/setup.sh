# Shared by the scripts: installs tool environments on demand and builds the project.
# Everything is written to standard error, which leaves standard output to the caller.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build/release
tools=${INGOT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ingot-tools}

# Prints the path of micromamba, which it installs first on a machine without one.
find_micromamba() {
  command -v micromamba && return
  if [[ ! -x $tools/micromamba/bin/micromamba ]]; then
    echo "Installing micromamba in $tools" >&2
    python3 -m pip install --quiet --target "$tools/rattler" py-rattler >&2 || return
    PYTHONPATH=$tools/rattler python3 "$root/scripts/lib/get_micromamba.py" \
      "$tools/micromamba" >&2 || return
  fi
  echo "$tools/micromamba/bin/micromamba"
}

# Usage: environment NAME FILE [PACKAGE...]. Prints the folder of that conda environment.
# The folder is named after its contents, so checkouts share it and an edit makes a new one.
environment() (
  set -e
  name=$1 file=$root/$2
  shift 2
  prefix=$tools/$name-$({ cat "$file"; echo "$@"; } | sha256sum | cut -c1-10)
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$tools"
    exec 9>"$tools/lock"
    flock 9
  fi
  if [[ ! -e $prefix/.complete ]]; then
    micromamba=$(find_micromamba)
    echo "Installing the $name environment in $prefix" >&2
    rm -rf "$prefix"
    "$micromamba" create --yes --quiet --no-rc --prefix "$prefix" --file "$file" "$@" >&2
    touch "$prefix/.complete"
  fi
  echo "$prefix"
)

# Puts the compiler and its binutils on PATH, and sets $toolchain to its environment.
use_toolchain() {
  toolchain=$(environment toolchain environment.yml)
  export PATH=$toolchain/bin:$toolchain/x86_64-conda-linux-gnu/bin:$PATH CCACHE_BASEDIR=$root
}

# Usage: configure SOURCE FOLDER [OPTION...]. Starts afresh if the toolchain or an option changed.
configure() {
  local source=$1 folder=$2
  shift 2
  [[ $(cat "$folder/.configured" 2>/dev/null) == "$toolchain $*" ]] && return
  cmake --fresh -S "$source" -B "$folder" -G Ninja --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$toolchain" \
    -DCMAKE_CXX_COMPILER="$toolchain/bin/g++" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "$@" >&2
  echo "$toolchain $*" >"$folder/.configured"
}

# Usage: compile FOLDER [TARGET...]. Says nothing when there is nothing to do.
compile() {
  local folder=$1
  shift
  [[ $(ninja -C "$folder" -n "$@") == *"no work to do"* ]] ||
    ninja -C "$folder" -j "$(nproc)" "$@" >&2
}

build_project() {
  use_toolchain
  configure "$root" "$build"
  compile "$build" "$@"
}

# Usage: build_sanitized address|thread [TARGET...]. Builds in build/address or build/thread.
build_sanitized() {
  local folder=$root/build/$1 options=("-DINGOT_SANITIZER=$1") clang gcc
  use_toolchain
  if [[ $1 == address ]]; then
    clang=$(environment sanitizers environments/sanitizers.yml)
    gcc="--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")"
    options+=(-DCMAKE_CXX_COMPILER="$clang/bin/clang++-22" -DCMAKE_LINKER_TYPE=LLD
      -DCMAKE_CXX_FLAGS="--no-default-config $gcc --sysroot=$(g++ -print-sysroot)")
    export ASAN_SYMBOLIZER_PATH=$clang/bin/llvm-symbolizer
  fi
  export CCACHE_NOHASHDIR=1 # Debug information would tie the cache to one checkout.
  configure "$root" "$folder" "${options[@]}"
  compile "$folder" "${@:2}"
}

# Sets $peers to the environment of the reference libraries, with a fresh wheel installed in
# build/site and on PYTHONPATH. Tests and benchmarks see ingot as its users do.
use_peers_and_wheel() {
  peers=$(environment peers environments/peers.yml)
  local wheel
  wheel=$("$root/scripts/package")
  if [[ $wheel -nt $root/build/site ]]; then
    rm -rf "$root/build/site"
    "$peers/bin/python" -m pip install --quiet --no-deps --ignore-installed \
      --root-user-action=ignore --no-warn-script-location --prefix "$root/build/site" "$wheel" >&2
  fi
  export PYTHONPATH=$root/build/site/lib/python3.12/site-packages:$root
  export PATH=$root/build/site/bin:$PATH
}
