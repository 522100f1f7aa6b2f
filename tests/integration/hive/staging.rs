//! The rows that wait for a HiveServer2. That of the binary port reads as hive, and that of the HTTP port as its caller.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use super::Scene;
use crate::support::{Hdfs, Invocation, Relay};

const ROW: &str = "CREATE TABLE t AS SELECT 1 AS id";

/// Imports `t`, and gives what `look` saw while the INSERT was on its way.
fn look_before_insert<T: Send + 'static>(
    scene: &Scene,
    import: impl FnOnce(&str) -> Invocation,
    look: impl Fn() -> T + Send + Sync + 'static,
) -> T {
    let seen = Arc::new(Mutex::new(None));
    let seen_by_relay = Arc::clone(&seen);
    let port = scene.hive.with_addresses("{binary}").trim_start_matches("localhost:").parse().unwrap();
    let relay = Relay::start(port, move |chunk| {
        if chunk.is_request && chunk.has("INSERT INTO") {
            *seen_by_relay.lock().unwrap() = Some(look());
        }
        true
    });
    let url = format!("jdbc:hive2://localhost:{}", relay.port);
    let flags = format!("--table t -m 1 --hive-import --hive-table {{h}} --hs2-url '{url}'");
    import(&flags).run().succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1"]);
    seen.lock().unwrap().take().unwrap()
}

#[test]
#[ignore = "run by `make test-stores`"]
fn in_hdfs_only_hives_user_is_let_in_and_a_closed_home_is_left_closed() {
    let hdfs = Hdfs::shared();
    for umask in ["022", "077"] {
        let scene = Scene::on_cluster(ROW);
        let user = format!("user-{}", scene.name);
        let with_umask = format!("-D fs.permissions.umask-mode={umask}");
        hdfs.fs(&format!("{with_umask} -mkdir /user/{user}")).succeeds();
        hdfs.fs(&format!("-chown {user} /user/{user}")).succeeds();
        let import = |flags: &str| {
            let import = scene.ladle("import", &format!("{with_umask} {flags}"));
            import.env("HADOOP_CONF_DIR", hdfs.conf_dir()).env("HADOOP_USER_NAME", &user)
        };
        let place = if umask == "022" { format!("/user/{user}") } else { "/tmp".to_owned() };
        let acls =
            look_before_insert(&scene, import, move || hdfs.fs(&format!("-getfacl {place}/ladle-stage-*")).stdout);
        let acl = acls.split("\n\n").find(|acl| acl.contains(&format!("owner: {user}\n"))).expect(&acls);
        let entries: Vec<_> = acl.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(entries, ["user::rwx", "user:hive:r-x", "group::---", "mask::r-x", "other::---"]);
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn where_no_acl_can_name_hive_the_rows_lie_under_a_name_that_nobody_can_list() {
    let scene = Scene::on_cluster(ROW);
    let home = scene.workspace.path("");
    let look = move || {
        let entries = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let stage = entries(home.clone()).find(|path| path.to_string_lossy().contains("ladle-stage-")).unwrap();
        let names: Vec<_> = entries(stage.clone()).map(|path| path.file_name().unwrap().len()).collect();
        (stage.metadata().unwrap().permissions().mode() & 0o777, names)
    };
    // This machine has no user hive.
    assert_eq!(look_before_insert(&scene, |flags| scene.ladle("import", flags), look), (0o711, vec![36]));
}

#[test]
#[ignore = "run by `make test-stores`"]
fn for_a_hiveserver2_that_reads_as_its_caller_the_caller_is_the_one_to_admit() {
    let scene = Scene::on_cluster(ROW);
    let url = scene.hive.with_addresses("jdbc:hive2://{http}/;transportMode=http;httpPath=cliservice;ssl=false");
    let flags = format!("-m 1 --hive-import --hive-table {{h}} --hs2-url '{url}' --hs2-user ann --hs2-password hush");
    scene.import(&flags).succeeds().says("No ACL can admit ann");
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1"]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_hiveserver2_that_does_not_see_the_local_disk_overwrites_nothing() {
    let scene = Scene::on_cluster(ROW);
    let flags = format!("--table t -m 1 --hive-import --hive-table {{h}} --hs2-url {}", scene.hive.server_url());
    scene.ladle("import", &flags).run().succeeds();
    scene.workspace.write("own/unused", "");
    let import = format!("import {} {flags} --hive-overwrite", scene.database.login()).replace("{h}", &scene.name);
    let on_own_disk = r#"-rm sh -c 'mount -t tmpfs none own && cd own && exec "$0" "$@"'"#;
    let line = format!("{on_own_disk} '{}' {import}", env!("CARGO_BIN_EXE_ladle"));
    let run = Invocation::new("unshare", &line, &scene.workspace.path("")).env("HIVE_CONF_DIR", scene.hive.conf_dir());
    run.run().fails_with("HiveServer2 does not see the rows");
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1"]);
}
