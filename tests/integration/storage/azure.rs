//! What only Azure Storage has. Every run here names an endpoint on loopback, and a way to log in.

use super::mock::Mock;
use super::{Place, Store, suite};
use crate::daemon::fixture::{Api, Daemon, HDFS};
use crate::support::{Azurite, Database, Gate, wait_until};

fn place(rows: usize) -> (Azurite, Place) {
    let azurite = Azurite::shared();
    (azurite, Place::new(Store::Azure(azurite), Database::postgres().with_rows(rows)))
}

#[test]
fn passes_the_suite() {
    suite::run(Store::Azure(Azurite::shared()));
}

#[test]
fn a_large_file_goes_in_blocks_and_outlasts_another_runs_commit_to_its_name() {
    let (azurite, place) = place(200_000);
    let gate = Gate::close(&place.database, 200_000);
    let query = "--query 'SELECT id, md5(id::text), md5(v::text) FROM t WHERE gate(id) AND $CONDITIONS' -m 1";
    let import = place.ladle(&format!("import {{db}} {query} --target-dir {{}} --delete-target-dir")).spawn();
    gate.await_query();
    wait_until("the upload has begun", || azurite.paths(&place.path).iter().any(|path| path.ends_with("-upload")));
    azurite.upload(&format!("{}/part-m-00000", place.path), "theirs\n");
    drop(gate);
    import.wait().succeeds();
    place.dataset().has_lines(place.database.rows("SELECT concat_ws(',', id, md5(id::text), md5(v::text)) FROM t"));
    place.assert_tidy();
}

#[test]
fn an_empty_object_with_a_folders_name_hides_no_rows_and_goes_with_the_folder() {
    let (azurite, place) = place(0);
    for (name, content) in [("", ""), ("/v=5", ""), ("/v=5/rows", "1\n2\n"), ("/v=6", ""), ("/v=6/rows", "3\n")] {
        azurite.upload(&format!("{}{name}", place.path), content);
    }
    place.ladle("export {db} --table t --export-dir {}").run().succeeds();
    assert_eq!(place.database.rows("TABLE t ORDER BY 1"), ["1|5", "2|5", "3|6"]);
    place.import("--delete-target-dir -m 1").succeeds();
    assert!(azurite.paths(&place.path).iter().all(|path| !path.contains("v=")));
    place.dataset().has_lines(["1,5", "2,5", "3,6"]);
}

#[test]
fn the_most_specific_key_or_a_token_logs_in_and_no_secret_is_shown() {
    let (azurite, place) = place(1);
    let import = |settings: &str| place.import(&format!("{settings} --verbose --append"));
    let for_the_container = format!("-D fs.azure.account.key.lake.{}", Azurite::HOST);
    import(&format!("{for_the_container}=d3Jvbmc=")).fails_with("Check the keys").never_says("d3Jvbmc");
    import(&format!("{for_the_container}=no*key")).fails_with("is malformed").never_says("no*key");
    import("-D fs.azure.account.key=d3Jvbmc=").succeeds().never_says(Azurite::KEY).never_says("has no effect");

    let token = Azurite::token();
    let with_token = |token: &str| format!("-D fs.azure.account.auth.type=SAS -D 'fs.azure.sas.fixed.token={token}'");
    let signature = token.rsplit("sig=").next().unwrap();
    import(&with_token(&token)).succeeds().never_says(&signature[..20]);
    import(&with_token(&token.replace("2100", "2101"))).fails_with("Check the keys").never_says(&signature[..20]);
    let down = format!("-D fs.azure.abfs.endpoint=127.0.0.1:{} --retries 0", crate::support::free_port());
    import(&format!("{} {down}", with_token(&token))).fails_with("Azure Storage is up").never_says(&signature[..20]);
    place.dataset().has_lines(["1,0", "1,0"]);

    import("-D fs.azure.account.auth.type=SAS")
        .fails_with("fs.azure.sas.fixed.token.ladle.dfs.azure.invalid is not set");
    import("-D fs.azure.account.auth.type=Custom").fails_with("Give SharedKey, SAS or OAuth");
    import("-D fs.azure.encryption.encoded.client-provided-key=a").fails_with("lacks the encryption");
    place.ladle("import {db} --table t --target-dir abfss://lake/t").run().fails_with("abfss://CONTAINER@ACCOUNT");

    let plain = format!("-D fs.azure.always.use.https=false -D fs.azure.abfs.endpoint={}", azurite.plain_endpoint());
    import(&format!("{plain} --retries 0")).fails_with("Azure Storage is up");
    let url = place.url().replace("abfss:", "abfs:");
    place.ladle(&format!("import {plain} {{db}} --table t --target-dir '{url}' --append")).run().succeeds();
    assert_eq!(place.dataset().records.len(), 3);
}

#[test]
fn an_oauth_token_is_fetched_from_the_endpoint_that_hadoops_settings_name() {
    let (_, place) = place(1);
    for (class, asked) in [("ClientCreds", "POST /tenant/oauth2/v2.0/token"), ("Msi", "GET /identity?")] {
        let mock = Mock::start(|request| {
            if request.contains(" /ladle/lake") {
                return (403, "");
            }
            let is_for_an_identity = request.starts_with("GET");
            if is_for_an_identity {
                (200, r#"{"access_token": "granted", "expires_on": "4000000000"}"#)
            } else {
                (200, r#"{"access_token": "granted", "expires_in": 3600}"#)
            }
        });
        let address = format!("127.0.0.1:{}", mock.port);
        let settings = [
            format!("abfs.endpoint={address}"),
            "always.use.https=false".to_owned(),
            "account.auth.type=OAuth".to_owned(),
            format!("account.oauth.provider.type=org.apache.hadoop.fs.azurebfs.oauth2.{class}TokenProvider"),
            format!("account.oauth2.client.endpoint=http://{address}/tenant/oauth2/token"),
            format!("account.oauth2.msi.endpoint=http://{address}/identity"),
            "account.oauth2.client.id=loader".to_owned(),
            "account.oauth2.client.secret=hush".to_owned(),
        ];
        let settings = settings.map(|setting| format!("-D fs.azure.{setting}")).join(" ");
        let line = format!("import {settings} {{db}} --table t --target-dir abfs://lake@{}/t", Azurite::HOST);
        place.ladle(&line).run().fails_with("Check the keys").never_says("granted");
        let requests = mock.requests();
        for part in [asked, "client_id=loader", "authorization: Bearer granted"] {
            assert!(requests.contains(part), "{part}: {requests}");
        }
    }
}

#[test]
fn the_daemon_lends_its_key_only_where_it_is_told_to() {
    let (_, place) = place(2);
    let lent = format!("abfss://lake@{}/lent/@USER@, gs://lake@{0}/other", Azurite::HOST);
    let mut daemon = Daemon::prepare(&format!("ladle.s3.lend={lent}"));
    daemon.environment.extend(place.environment().into_iter().map(|(name, value)| (name, value.into())));
    let daemon = daemon.started();
    let tables = daemon.database_link(&place.database);
    let files = daemon.link(HDFS, &[]);
    let job = |folder: &str| {
        let url = format!("abfss://lake@{}{folder}", Azurite::HOST);
        daemon.job((tables, &[("tableName", "t")]), (files, &[("outputDirectory", &url)]), &[])
    };
    assert_eq!(daemon.run(job("/lent/alice/t")), 2);
    for folder in ["/lent/bob/t", "/lent/alice/../bob", "/other/t"] {
        assert!(daemon.start_job(job(folder)).text.contains("ladle.s3.lend"), "{folder}");
    }
    daemon.has_not_written(Azurite::KEY);
}
