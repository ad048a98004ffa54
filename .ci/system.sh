# Finding and installing the machine's programs. Sourced, and kept to bash 3.2 for macOS.

have() { command -v "$1" >/dev/null 2>&1; }

fail() {
  echo "$*" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

may_use_apt() { have apt-get && as_root true 2>/dev/null; }

# install_package DEBIAN_NAME [HOMEBREW_NAME]: fails, without asking anything, where it may not.
install_package() {
  if may_use_apt; then
    echo "Installing $1 with apt-get..." >&2
    # One dead source need not stop the install.
    [ -n "${lists_updated:-}" ] || as_root apt-get update -qq >/dev/null || true
    lists_updated=1
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install -qq --no-install-recommends "$1" >/dev/null </dev/null
  elif have brew && [ -n "${2:-}" ]; then
    echo "Installing $2 with Homebrew..." >&2
    brew install --quiet "$2" >&2 </dev/null
  else
    return 1
  fi
}

# Debian starts a server as it installs it, and again at each boot. We need only the program.
install_server() {
  install_package "$1" "$2" || return 1
  if may_use_apt; then
    { as_root systemctl disable --now "$1" || as_root invoke-rc.d "$1" stop; } >/dev/null 2>&1 || true
  fi
}

# install_command DEBIAN_NAME HOMEBREW_NAME [FEDORA_NAME]
install_command() {
  if [ "$(uname)" = Darwin ]; then
    echo "brew install $2"
  elif have dnf; then
    echo "sudo dnf install ${3:-$1}"
  elif have apt-get; then
    echo "sudo apt-get install $1"
  else
    echo "your package manager's install command for $1"
  fi
}

# The folder of PostgreSQL's server programs, which Debian and Homebrew keep off PATH.
postgres_folder() {
  local folder
  for folder in "$(dirname "$(command -v pg_ctl || echo /)")" /usr/lib/postgresql/*/bin \
    /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin; do
    if [ -x "$folder/postgres" ]; then
      echo "$folder"
      return
    fi
  done
  return 1
}

# Playwright's own Node: the same everywhere, where a distribution's may be too old.
pinned_node() {
  .venv/bin/python -c 'import playwright; print(playwright.__path__[0] + "/driver/node")'
}
