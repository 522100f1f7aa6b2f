# shellcheck shell=bash disable=SC2154
# What the launchers of Hive share. They have set $here, $dir and $jars.

# configure METASTORE-PORT SERVER-PORT HIVE-LINES [CORE-LINES]: writes conf/ and jvm.options.
# It wants Kerberos if KDC names the folder of `kdc`. Then it offers every protection, and ladle may act for alice.
configure() {
  mkdir -p "$dir"/{conf,tmp,warehouse}
  { cat <<SETTINGS; secure <<KERBEROS; } | site hive
hive.metastore.uris=thrift://localhost:$1
hive.metastore.warehouse.dir=file://$dir/warehouse
hive.metastore.thrift.bind.host=127.0.0.1
hive.metastore.schema.verification=false
hive.metastore.try.direct.sql=false
metastore.task.threads.always=org.apache.hadoop.hive.metastore.events.EventCleanerTask
metastore.task.threads.remote=
javax.jdo.option.ConnectionURL=jdbc:derby:memory:metastore;create=true
datanucleus.schema.autoCreateAll=true
hive.server2.thrift.bind.host=localhost
hive.server2.thrift.port=$2
hive.server2.webui.port=-1
hive.server2.enable.doAs=false
hive.server2.logging.operation.enabled=false
hive.server2.materializedviews.registry.impl=DUMMY
hive.notification.event.poll.interval=0
hive.metastore.event.db.notification.api.auth=false
hive.scheduled.queries.executor.enabled=false
hive.query.results.cache.enabled=false
hive.execution.engine=mr
hive.exec.counters.pull.interval=50
hive.stats.column.autogather=false
hive.auto.convert.join=false
hive.exec.scratchdir=$dir/tmp/hive
mapreduce.framework.name=local
mapreduce.jobtracker.staging.root.dir=$dir/tmp/staging
mapreduce.task.io.sort.mb=8
hadoop.bin.path=/bin/false
$3
SETTINGS
hive.metastore.sasl.enabled=true
hive.metastore.kerberos.principal=hive/localhost@LADLE.TEST
hive.metastore.kerberos.keytab.file=${KDC:-}/hive_localhost.keytab
hive.server2.authentication=KERBEROS
hive.server2.authentication.kerberos.principal=hive/localhost@LADLE.TEST
hive.server2.authentication.kerberos.keytab=${KDC:-}/hive_localhost.keytab
hive.server2.thrift.sasl.qop=auth-conf
KERBEROS
  { cat <<SETTINGS; secure <<KERBEROS; } | site core
hadoop.tmp.dir=$dir/tmp
${4:-}
SETTINGS
hadoop.security.authentication=kerberos
hadoop.rpc.protection=authentication,integrity,privacy
hadoop.proxyuser.ladle.hosts=127.0.0.1
hadoop.proxyuser.ladle.users=alice
dfs.data.transfer.protection=privacy
yarn.resourcemanager.principal=hive/localhost@LADLE.TEST
KERBEROS
  # Some classes are in several jars, so the order must be fixed.
  cat >"$dir/jvm.options" <<OPTIONS
-cp "$dir/conf$(printf ':%s' "$jars"/*.jar)"
-Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData
$(printf -- '--add-opens=java.base/java.%s=ALL-UNNAMED ' net nio lang util util.concurrent util.concurrent.atomic util.regex)
-Djava.net.preferIPv4Stack=true -Dfile.encoding=UTF-8 -Duser.timezone=America/Denver
"-Djava.io.tmpdir=$dir/tmp" "-Dderby.system.home=$dir" "-Dhive.log.dir=$dir"
${KDC:+"-Djava.security.krb5.conf=$KDC/krb5.conf"}
OPTIONS
  unset "${!HADOOP_@}" "${!HIVE_@}"
}

# run JAVA-ARGUMENT...
run() {
  cd "$dir" || exit
  start java java @jvm.options "$@"
  await grep -q 'Hive is ready' "$dir/java.log"
  serve
}
