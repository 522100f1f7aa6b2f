//! HDFS as it is on a bad day, and with the settings that sites really have.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use nix::sys::signal::Signal;
use socket2::{Domain, Socket, Type};

use super::{Place, Store};
use crate::daemon::fixture::{Api, Daemon, HDFS};
use crate::support::{Database, Gate, Hdfs, free_port, wait_until};

fn place_in(hdfs: Hdfs, database: Database) -> Place {
    Place::plain(Store::Hdfs(hdfs), database)
}

#[test]
fn every_block_of_an_import_avoids_a_dead_data_node() {
    let hdfs = Hdfs::with_a_dead_data_node();
    let place = place_in(hdfs, Database::postgres().with_rows(4000));
    place.database.execute("ALTER TABLE t ADD s text; UPDATE t SET s = repeat(md5(id::text), 50)");
    // With one replica, the dead node may come up first in the middle of a file.
    for replication in [2, 1] {
        let settings = format!("-D dfs.blocksize=1m -D dfs.replication={replication}");
        let import = place.import(&format!("{settings} -m 2 --split-by id --retries 0 --delete-target-dir"));
        import.succeeds();
        if replication == 2 {
            import.says("does not answer, so new blocks go to others");
        }
        let read = hdfs.fs(&format!("-cat {}/part-*", place.path));
        let rows = place.database.rows("SELECT concat_ws(',', id, v, s) FROM t ORDER BY id");
        assert!(read.succeeds().stdout.lines().eq(&rows), "the rows differ");
    }
}

#[test]
#[ignore = "slow"]
fn a_read_goes_on_when_its_blocks_have_moved() {
    let hdfs = Hdfs::whose_data_node_moves();
    let place = place_in(hdfs, Database::postgres());
    place.database.execute(
        "CREATE TABLE t AS SELECT id, repeat(md5(id::text), 100) s FROM generate_series(1, 40000) id;
         CREATE TABLE u (LIKE t)",
    );
    place.import("-m 1").succeeds();
    let gate = Gate::close(&place.database, 1).before_insert("u");
    let export = place.ladle("export {db} --table u --export-dir {} -m 1 --retries 0").spawn();
    gate.await_query();
    // Otherwise it could still read ahead while no DataNode is up.
    export.signal(Signal::SIGSTOP);
    hdfs.crash_and_restart("datanode");
    hdfs.wait_until_writable();
    export.signal(Signal::SIGCONT);
    drop(gate);
    export.wait().succeeds();
    assert_eq!(place.database.rows("SELECT count(*) FROM u JOIN t USING (id, s)"), ["40000"]);
}

/// A port that drops each SYN, as a host does that is off, for as long as the rest lives.
fn port_that_is_off() -> (u16, Socket, Vec<TcpStream>) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
    socket.listen(0).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    let backlog =
        std::iter::from_fn(|| TcpStream::connect_timeout(&address, Duration::from_millis(300)).ok()).collect();
    (address.port(), socket, backlog)
}

#[test]
fn a_name_service_is_reached_when_its_first_name_node_is_off_down_or_frozen() {
    let hdfs = Hdfs::shared();
    let place = place_in(hdfs, Database::sqlite().with_rows(2));
    let (off, _socket, _backlog) = port_that_is_off();
    let frozen = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    for (first, root, more) in [
        // Without a limit, only a run that never waits for this host can end.
        (off, "hdfs://ns", "-D ipc.client.connect.timeout=0"),
        (free_port(), "hdfs://ns:8020", ""),
        (frozen.local_addr().unwrap().port(), "hdfs://ns", "-D ipc.client.rpc-timeout.ms=1500"),
    ] {
        let address = "-D dfs.namenode.rpc-address.ns";
        let service = format!(
            "-D 'dfs.ha.namenodes.ns=one, two' {address}.one=127.0.0.1:{first} {address}.two=localhost:{}",
            hdfs.port()
        );
        let line = format!("import {service} {more} {{db}} --table t -m 1 --retries 0 --append --target-dir {root}");
        place.ladle(&(line + &place.path)).run().succeeds();
    }
    place.dataset().has_lines(["1,0", "2,0"].repeat(3));
}

#[test]
fn a_default_acl_wins_over_the_umask_as_with_hadoops_client() {
    let hdfs = Hdfs::shared();
    let place = place_in(hdfs, Database::sqlite().with_rows(1));
    let above = place.path.strip_suffix("/t").unwrap();
    hdfs.set_acl(above, "user::rwx,group::r-x,other::rwx,default:user:bob:rwx,default:other::---");
    let umask = "-D fs.permissions.umask-mode=077";
    place.import(&format!("{umask} -m 1")).succeeds();
    place.import(&format!("{umask} -m 1 --append")).succeeds();
    hdfs.fs(&format!("{umask} -touchz {above}/by-java")).succeeds();
    let paths = format!("{above}/by-java {above}/t/part-m-00000 {above}/t/part-m-00001 {above}/t");
    assert_eq!(hdfs.fs(&format!("-stat %a {paths}")).succeeds().stdout, "660\n660\n660\n770\n");

    let elsewhere = place_in(hdfs, Database::sqlite().with_rows(1));
    elsewhere.import(&format!("{umask} -m 1")).succeeds();
    assert_eq!(hdfs.fs(&format!("-stat %a {0} {0}/part-m-00000", elsewhere.path)).succeeds().stdout, "700\n600\n");
}

#[test]
fn an_open_file_stops_an_export_and_an_increment_reads_it_once_it_is_closed() {
    let hdfs = Hdfs::shared();
    let place = place_in(hdfs, Database::postgres().with_rows(0));
    let open = format!("{}/open", place.path);
    hdfs.leave_open(&open, "1,0\n2,0\n3,0\n");
    hdfs.upload(&format!("{}/closed", place.path), b"4,0\n");
    place.ladle("export {db} --table t --export-dir {}").run().fails_with("/open is still open for writing");
    assert_eq!(place.database.rows("TABLE t"), [""; 0]);

    let daemon = Daemon::prepare("").started();
    let from = [("inputDirectory", place.path.as_str()), ("incremental.incrementalType", "NEW_FILES")];
    let tables = (daemon.database_link(&place.database), &[("tableName", "t")][..]);
    let job = daemon.job((daemon.link(HDFS, &[("uri", &hdfs.url())]), &from), tables, &[]);
    assert_eq!(daemon.run(job), 1);
    // It exits with 1 while the recovery is still under way.
    let _ = hdfs.tool("hdfs.tools.DebugAdmin", &format!("recoverLease -path {open}"), None);
    wait_until("the file is closed and read", || daemon.run(job) > 0);
    assert_eq!(place.database.rows("SELECT id FROM t ORDER BY 1"), ["1", "2", "3", "4"]);
}
