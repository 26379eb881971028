# Sourced by the scripts beside it, from the root of the checkout.
cache=${TINYGRAD_NN_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tinygrad_nn-ci}
export PIP_ROOT_USER_ACTION=ignore

# need COMMAND PACKAGE...: install Debian's packages if the command is missing.
need() {
  command -v "$1" >/dev/null && return
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends "${@:2}"
}

# environment NAME: set $dir to a folder that the function make_NAME has filled.
# It is made again when that function changes, and each month, to take in new releases.
environment() {
  dir=$cache/$1
  local stamp
  stamp=$(declare -f "make_$1"; date +%Y-%m)
  [ "$(cat "$dir/stamp" 2>/dev/null)" = "$stamp" ] && return
  rm -rf "$dir"
  mkdir -p "$dir"
  "make_$1"
  echo "$stamp" >"$dir/stamp"
}

# conda_python ARGUMENT...: put a Python from conda-forge in $dir/python.
conda_python() {
  micromamba create --quiet --yes --prefix "$dir/python" --channel conda-forge "$@"
}
