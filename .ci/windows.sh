#!/usr/bin/env bash
# Usage: bash .ci/windows.sh [FILTER...]
# Builds `examples/tests/portable` for Windows, and runs it under Wine.
set -euo pipefail

toolchain=$PWD/.ci/tools/windows-rust
target=x86_64-pc-windows-gnu
# A folder of its own, since another compiler would replace the other steps' build scripts.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:?}/windows
programs=$CARGO_TARGET_DIR/$target/debug/examples

need_wine_and_mingw() {
  if [[ ! -x /usr/lib/wine/wine64 ]] || ! type wine x86_64-w64-mingw32-gcc &>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
      gcc-mingw-w64-x86-64-win32 wine wine64 >/dev/null
  fi
}

# conda-forge has no standard library for this target, so cargo builds one from its source.
need_rust_with_source() {
  if [[ ! -x $toolchain/bin/cargo ]]; then
    micromamba create --quiet --yes --prefix "$toolchain" --channel conda-forge rust=1.95 rust-src=1.95
  fi
  PATH=$toolchain/bin:$PATH
}

# Usage: compile_c NAME OUTPUT [FLAG...]
compile_c() {
  x86_64-w64-mingw32-gcc -Wall -Wextra -Werror ".ci/windows/$1.c" -o "$programs/$2" "${@:3}"
}

# Usage: cargo_for_windows COMMAND [ARGUMENT...]
# Clippy compiles the workspace's crates, since no other step lints their Windows code.
# Every command names the crate `test`, or `cargo test` would build everything a second time.
cargo_for_windows() {
  RUSTC_BOOTSTRAP=1 RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings \
    CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false AWS_LC_SYS_PREBUILT_NASM=1 \
    CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER="timeout 600 wine" \
    cargo "$1" --locked -Zbuild-std=std,test --target $target -p tenon-examples --features connect "${@:2}"
}

build() {
  mkdir -p "$programs"
  compile_c bcryptprimitives bcryptprimitives.dll -shared
  compile_c console_event console_event.exe
  compile_c without_stderr without_stderr.exe
  # Cargo links again when an argument changes, and not when the file that it names does.
  local object
  object=stray_output-$(cksum <.ci/windows/stray_output.c | cut -d' ' -f1).o
  compile_c stray_output "$object" -c
  cargo_for_windows rustc --example test-portable -- -C "link-arg=$programs/$object" -C link-arg=-lmsvcrt
  cargo_for_windows test --test portable --no-run
}

stop_wine() {
  wineserver --kill || true
  wineserver --wait
  rm -rf "$WINEPREFIX"
}

start_wine() {
  # Outside the checkout, since a prefix holds a link to `/`.
  WINEPREFIX=$(mktemp --directory)
  export WINEPREFIX WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=;mshtml=;winemenubuilder.exe="
  # Debian's Wine leaves a folder in it for each prefix.
  export TMPDIR=$WINEPREFIX
  unset DISPLAY WAYLAND_DISPLAY
  trap stop_wine EXIT
  # Wine's services start now, or they would inherit the tests' output and keep it open.
  wineserver --persistent
  if ! timeout 300 wine wineboot &>"$CARGO_TARGET_DIR/wineboot.log"; then
    echo "Wine did not start: $(<"$CARGO_TARGET_DIR/wineboot.log")" >&2
    exit 1
  fi
  cp "$programs/bcryptprimitives.dll" "$WINEPREFIX/drive_c/windows/system32"
}

need_wine_and_mingw
need_rust_with_source
build
start_wine
wine --version
report=$CARGO_TARGET_DIR/report.txt
# Wine 8's `cmd.exe` does not understand how Rust's standard library escapes a `%` for Windows' own.
cargo_for_windows test --test portable -- --include-ignored --skip percent_signs_stay_text "$@" </dev/null | tee "$report"
if ! grep --quiet '^test result: ok\. [1-9]' "$report"; then
  echo "No test ran under Wine." >&2
  exit 1
fi
