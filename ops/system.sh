# shellcheck shell=bash
# Sourced by the scripts in ops/ and .ci/ to prepare the machine. Each function does nothing when all is there.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$(realpath -m "${MUSTER_TOOLS:-$root/.tools}")

# fail CAUSE NEXT_STEP [EXIT_CODE]
fail() {
  printf 'Error: %s\nHint: %s\n' "$1" "$2" >&2
  exit "${3:-1}"
}

has() {
  PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null
}

apt_get() {
  local sudo=()
  if ((EUID)); then
    has sudo || return
    sudo=(sudo)
  fi
  echo "Running: ${sudo[*]:+sudo }apt-get $*" >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >&2
}

# One unreachable source fails the update, though the others may have all that is needed.
update_package_lists() {
  apt_get update || true
}

# need PACKAGE[:PROGRAM]...
# Installs the Debian packages that are missing. One whose PROGRAM is on PATH counts as there, wherever it came from.
need() {
  local wanted package missing=()
  for wanted in "$@"; do
    package=${wanted%%:*}
    [[ $wanted == *:* ]] && has "${wanted#*:}" && continue
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] && continue
    missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ! has apt-get; then
    echo "This system has no apt. If a step fails, install its equivalents of: ${missing[*]}" >&2
    return
  fi
  ((EUID == 0)) || has sudo ||
    fail "System packages are missing, and there is no sudo." "As root, run: apt-get install ${missing[*]}"
  update_package_lists
  apt_get install --no-install-recommends "${missing[@]}" ||
    fail "apt could not install ${missing[*]}." "Fix what it reports above, then run this again."
}

# need_tools NAME...
# Has ops/tools install them, after whatever it needs for that.
need_tools() {
  local name
  for name in "$@"; do
    case $name in
      gh | nats-server | sshd)
        if [[ ! -x $tools/bin/$name ]] && has apt-get && ! apt-cache show "${name/sshd/openssh-server}" &>/dev/null; then
          update_package_lists
        fi
        ;;
      *) need nodejs:node npm:npm ;;
    esac
  done
  "$root/ops/tools" "$@"
}

need_to_build() {
  command -v cargo >/dev/null || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  command -v cargo >/dev/null || fail "Rust is not installed." "Install it with rustup, then run this again."
  need build-essential:cc make:make git:git pkg-config:pkg-config

  if [[ -z ${MUSTER_NATS_SERVER:-} ]] && ! has nats-server; then
    need_tools nats-server
    # The build looks in the checkout's .tools by itself.
    [[ -z ${MUSTER_TOOLS:-} ]] || export MUSTER_NATS_SERVER=$tools/bin/nats-server
  fi
  [[ -z ${MUSTER_TOOLS:-} ]] || export MUSTER_TOOLS=$tools
}

need_to_build_desktop() {
  need libwebkit2gtk-4.1-dev libgtk-3-dev libxdo-dev libssl-dev
}

# Runs a command with loopback as its only network, so that it cannot reach a real service.
isolated() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  local with_loopback=(bash -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' isolated)
  if ((EUID == 0)); then
    unshare --net "${with_loopback[@]}" "$@"
  else
    # The capabilities are kept only to raise loopback. The command must run as an ordinary user.
    unshare --net --map-current-user --keep-caps "${with_loopback[@]}" setpriv --inh-caps=-all --ambient-caps=-all "$@"
  fi
}
