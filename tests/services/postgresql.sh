# shellcheck shell=bash
# shellcheck disable=SC2034
# What the launchers of PostgreSQL share. TEST_POSTGRESQL picks a version other than the newest installed one.
# shellcheck source=service.sh
source "$(dirname "$0")/service.sh"
stop_signal=QUIT # Unlike KILL, this takes the backends and the shared memory along.

programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
if [[ ${TEST_POSTGRESQL:-} == [0-9]* ]]; then
  programs=$("$(dirname "$0")/../setup/conda" "postgresql=$TEST_POSTGRESQL" tzdata)
fi
PATH=$programs:$PATH
cd "$dir" || exit

# PostgreSQL refuses to run as root. In a user namespace it can still read root's cache.
as_owner=()
if ((EUID == 0)); then
  as_owner=(unshare --map-user="$(id -u nobody)" --map-group="$(id -g nobody)")
fi
