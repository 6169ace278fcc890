# shellcheck shell=bash
# Installs what the steps of `.ci/run` need, once, into the folder `$tools`.
: "${tools:?}"

need_conda_tools() {
  if [[ ! -x $tools/conda/bin/node ]]; then
    micromamba create --quiet --yes --prefix "$tools/conda" --channel conda-forge nodejs=22 shellcheck
  fi
  PATH=$tools/conda/bin:$PATH
}
