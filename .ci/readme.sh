#!/usr/bin/env bash
# Usage: bash .ci/readme.sh WIRE_CHECK, in the checkout, with CARGO_TARGET_DIR set.
# Builds the README's server as a newcomer would, outside the checkout, and holds it to its budgets.
set -euo pipefail
check=$(realpath "$1")
root=$PWD
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT

first_block() {
  awk -v fence="^\`\`\`$1" 'inside && /^```/ { exit } inside; $0 ~ fence { inside = 1 }' "$root/README.md"
}

# Usage: write_manifest SED_SCRIPT
# The script edits the README's dependencies. The workspace's versions keep the figures steady.
write_manifest() {
  printf '[package]\nname = "my-server"\nedition = "2024"\n\n' >Cargo.toml
  first_block toml | sed "$1" >>Cargo.toml
  cp "$root/Cargo.lock" .
}

crates() {
  cargo tree --quiet -e normal --prefix none --target x86_64-unknown-linux-gnu "$@" | cut -d' ' -f1,2 | sort -u
}

# Usage: at_most LIMIT VALUE WHAT
at_most() {
  echo "$3: $2, of at most $1"
  (($2 <= $1))
}

# A repository of the working files, since the checkout may have changes, or be no repository.
git init --quiet "$outside/tenon"
cd "$outside/tenon"
git --work-tree "$root" add --all
git -c user.name=ci -c user.email=ci@example.com commit --quiet --no-gpg-sign --no-verify --message "The working files"
git reset --quiet --hard

mkdir -p "$outside/my-server/src"
cd "$outside/my-server"
first_block rust >src/main.rs

echo "--- By path"
write_manifest ''
crates --depth 1 | cut -d' ' -f1 | diff - <(printf '%s\n' my-server tenon-mcp-core tenon-mcp-transport tokio)
grep -Fx 'tokio = { version = "1", features = ["macros", "rt-multi-thread"] }' Cargo.toml
count=$(crates | wc -l)
at_most 100 "$count" "Crates with default features"

echo "--- From git"
write_manifest "s|path = \"[^\"]*\"|git = \"file://$outside/tenon\"|"
# With the workspace's profile, some dependencies are already compiled.
CARGO_PROFILE_DEV_DEBUG=${CARGO_PROFILE_DEV_DEBUG:-line-tables-only} cargo build
server=$CARGO_TARGET_DIR/debug/my-server
"$check" "$server" stdio_
# No other server under test is built without the feature `redis`.
refusal=$(! MCP_REDIS_URL=redis://127.0.0.1:1 "$server" 2>&1 </dev/null)
grep 'MCP_REDIS_URL is set, but this server was built without' <<<"$refusal"

echo "--- From the packages"
(cd ../tenon && cargo package --locked --no-verify --workspace --exclude tenon-examples --target-dir "$outside")
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")
write_manifest "s|path = \"[^\"]*\"|version = \"$version\"|"
printf '\n[profile.release]\nlto = "thin"\nstrip = true\n\n[patch.crates-io]\n' >>Cargo.toml
for crate in tenon-mcp-{macros,core,transport}; do
  tar --extract --file "$outside/package/$crate-$version.crate" --directory "$outside"
  for licence in LICENSE-{MIT,APACHE}; do cmp "$root/$licence" "../$crate-$version/$licence"; done
  echo "$crate = { path = \"../$crate-$version\" }" >>Cargo.toml
done
cargo build --release
server=$CARGO_TARGET_DIR/release/my-server
bash "$root/.ci/wire.sh" "$check" "$server"
at_most 7500000 "$(stat --format %s "$server")" "Bytes of the stripped binary"
