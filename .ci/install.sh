# shellcheck shell=bash
# Installs what the steps of `.ci/run` need, unless it is there. All but Chromium is git-ignored.
: "${root:?}"
tools=$root/.ci/tools

need_conda_tools() {
  if [[ ! -x $tools/conda/bin/node ]]; then
    micromamba create --quiet --yes --prefix "$tools/conda" --channel conda-forge nodejs=22 shellcheck
  fi
  PATH=$tools/conda/bin:$PATH
}

# conda-forge's package lacks it. Debian's is only unpacked, since installing it starts a server.
need_promtool() {
  local folder=$tools/prometheus
  if [[ ! -x $folder/usr/bin/promtool ]]; then
    mkdir -p "$folder"
    apt-get update -qq
    (cd "$folder" && apt-get download -qq prometheus && dpkg-deb --extract ./*.deb . && rm ./*.deb)
  fi
  PATH=$folder/usr/bin:$PATH
}

# Usage: when_changed LIST COPY COMMAND...
# Runs the command unless it has already succeeded for this list of packages.
when_changed() {
  cmp --silent "$1" "$2" && return
  "${@:3}"
  cp "$1" "$2"
}

need_npm_packages() {
  local folder=$root/.ci/interop
  need_conda_tools
  when_changed "$folder/package-lock.json" "$folder/node_modules/.installed" \
    npm ci --prefix "$folder" --ignore-scripts --no-audit --no-fund
  PATH=$folder/node_modules/.bin:$PATH
}

make_venv() {
  python3 -m venv --clear "$1"
  "$1/bin/pip" install --quiet --requirement "$2"
}

# The two generations of `mcp` cannot share an environment.
need_python_packages() {
  local major list
  for major in 1 2; do
    list=$root/.ci/interop/requirements-$major.txt
    when_changed "$list" "$tools/python-$major/.installed" make_venv "$tools/python-$major" "$list"
  done
}

need_chromium() {
  if ! command -v chromium >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
  fi
  CHROMIUM=$(command -v chromium)
  export CHROMIUM
}

need_valkey() {
  if [[ ! -x $tools/valkey/bin/valkey-server ]]; then
    micromamba create --quiet --yes --prefix "$tools/valkey" --channel conda-forge valkey-server
  fi
  PATH=$tools/valkey/bin:$PATH
}

# Unpacked, since installing the package would start it as a service on port 80.
need_nginx() {
  if [[ ! -x $tools/nginx/usr/sbin/nginx ]]; then
    mkdir -p "$tools/nginx"
    apt-get update -qq
    (cd "$tools/nginx" && apt-get download -qq nginx && dpkg-deb --extract nginx_*.deb .)
  fi
  PATH=$tools/nginx/usr/sbin:$PATH
}

# A second Rust, since not every machine can add targets with rustup.
need_cross_compiler() {
  if [[ ! -x $tools/cross/bin/cargo ]]; then
    micromamba create --quiet --yes --prefix "$tools/cross" --channel conda-forge rust=1.96 \
      rust-std-{x86_64-pc-windows-msvc,aarch64-apple-darwin,wasm32-unknown-unknown}
  fi
  PATH=$tools/cross/bin:$PATH
}

# Neither Debian nor conda-forge has it. It is built with little optimization, since it runs only briefly.
need_semver_checks() {
  if [[ ! -x $tools/semver/bin/cargo-semver-checks ]]; then
    CARGO_TARGET_DIR=$tools/semver/target CARGO_PROFILE_RELEASE_OPT_LEVEL=1 CARGO_PROFILE_RELEASE_LTO=off \
      cargo install --quiet --locked --root "$tools/semver" cargo-semver-checks@0.51.0
    rm -r "$tools/semver/target"
  fi
  PATH=$tools/semver/bin:$PATH
}

# `everything` of release 0.1.0, from the history.
need_released_example() {
  local folder=$tools/released
  export RELEASED=$folder/everything
  if [[ ! -x $RELEASED ]]; then
    mkdir -p "$folder/source"
    git -C "$root" archive 23bfe5b | tar --extract --directory "$folder/source"
    (cd "$folder/source" && CARGO_TARGET_DIR=target CARGO_PROFILE_DEV_DEBUG=false \
      cargo build --quiet --locked --example everything --features jsonschema,redis)
    mv "$folder/source/target/debug/examples/everything" "$RELEASED"
    rm -r "$folder/source"
  fi
}
