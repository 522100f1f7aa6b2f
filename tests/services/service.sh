# shellcheck shell=bash
# What every launcher here shares. A launcher keeps its state in $dir, prints "ready $dir" once it serves, and
# removes everything when its stdin closes. The kernel closes that pipe however the caller ends, kill -9 included.

PATH=$PATH:/usr/sbin
dir=$(mktemp -d -t "ladle-$(basename "$0").XXXXXX")
stop_signal=KILL

clean_up() {
  local running
  mapfile -t running < <(jobs -pr)
  ((${#running[@]} == 0)) || kill -s "$stop_signal" "${running[@]}" || true
  wait
  rm -rf "$dir"
}
trap 'clean_up &>/dev/null' EXIT
trap 'exit 1' HUP INT PIPE TERM

fail() {
  echo "$*"
  tail -n 20 "$dir"/*.log
  exit 1
}

# prepare COMMAND...: a step whose output matters only if it fails.
prepare() {
  "$@" </dev/null &>>"$dir/prepare.log" || fail "failed: $*"
}

# start NAME COMMAND...: a server that lives as long as the launcher and logs to $dir/NAME.log.
declare -A servers commands
start() {
  "${@:2}" </dev/null &>"$dir/$1.log" &
  servers[$1]=$!
  commands[$1]=$(printf '%q ' "${@:2}")
}

# site NAME: turns the key=value lines on stdin into conf/NAME-site.xml.
site() {
  {
    echo '<configuration>'
    sed -E 's|^([^=]+)=(.*)|  <property><name>\1</name><value>\2</value></property>|'
    echo '</configuration>'
  } >"$dir/conf/$1-site.xml"
}

# secure: passes its input on only under Kerberos.
secure() {
  [[ -z ${KDC:-} ]] || cat
}

# java_client NAME CLASS-PATH: writes jvm.options, and bin/NAME in place of the store's script, which no jar has.
java_client() {
  cat >"$dir/jvm.options" <<OPTIONS
-cp "$2"
-Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData
$(printf -- '--add-opens=java.base/%s=ALL-UNNAMED ' java.nio sun.nio.ch java.lang java.lang.reflect jdk.internal.misc)
--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED
-Djava.net.preferIPv4Stack=true -Dfile.encoding=UTF-8 -Dlog.level=WARN "-Djava.io.tmpdir=$dir/tmp"
${KDC:+"-Djava.security.krb5.conf=$KDC/krb5.conf"}
OPTIONS
  printf '#!/bin/sh\necho "%s"\n' "$2" | install -D /dev/stdin "$dir/bin/$1"
}

# await COMMAND...: until it succeeds.
await() {
  local name deadline=$((SECONDS + 300))
  until "$@" </dev/null &>/dev/null; do
    for name in "${!servers[@]}"; do
      kill -0 "${servers[$name]}" 2>/dev/null || fail "$name ended while starting"
    done
    ((SECONDS < deadline)) || fail "gave up waiting for: $*"
    sleep 0.1
  done
}

# A line "stop NAME" ends that server without a clean shutdown, and "start NAME" starts it again.
serve() {
  local word name
  echo "ready $dir"
  while read -r word name; do
    if [[ $word == stop ]]; then
      kill -s "$stop_signal" "${servers[$name]}"
      wait "${servers[$name]}" || true
    elif [[ $word == start ]]; then
      eval "start $name ${commands[$name]}"
    fi
    echo "done $word"
  done
}
