//! Tickets and cookies at the door.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use aws_lc_rs::hmac;
use base64::prelude::*;

use super::fixture::*;
use crate::support::{Kdc, Tickets};

const SPNEGO: &[u8] = b"\x06\x06\x2b\x06\x01\x05\x05\x02";
const KERBEROS: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";

/// A token of curl's for `HTTP/localhost` that no daemon has seen.
fn unused_token(tickets: &Tickets) -> Vec<u8> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let line = format!("-s --ipv4 --negotiate -u : http://localhost:{}/", listener.local_addr().unwrap().port());
    let _curl = tickets.run("curl", &line).spawn();
    loop {
        let (mut stream, _) = listener.accept().unwrap();
        let mut head = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        match head.find_map(|line| Some(line.strip_prefix("Authorization: Negotiate ")?.to_owned())) {
            Some(token) => return BASE64_STANDARD.decode(token).unwrap(),
            None => stream
                .write_all(
                    b"HTTP/1.1 401 \r\nWWW-Authenticate: Negotiate\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
                )
                .unwrap(),
        }
    }
}

/// The Kerberos token at the end of a SPNEGO one.
fn unwrapped(spnego: &[u8]) -> &[u8] {
    &spnego[memchr::memmem::rfind(spnego, KERBEROS).unwrap() - 4..]
}

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [&[tag, 0x82], &u16::try_from(content.len()).unwrap().to_be_bytes(), &content[..]].concat()
}

fn negotiating(token: &[u8]) -> String {
    bearing("Authorization", &format!("Negotiate {}", BASE64_STANDARD.encode(token)))
}

/// alice's cookie, signed with the daemon's own key.
fn signed_cookie(daemon: &Daemon, expiry_ms: i64) -> String {
    let key = fs::read_to_string(daemon.workspace.path("data/keys/cookie.keys")).unwrap();
    let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(key.trim()).unwrap());
    let fields = format!("u=alice&p=alice@LADLE.TEST&t=kerberos-dt&e={expiry_ms}");
    format!("hadoop.auth={fields}&s={}", BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&key, fields.as_bytes())))
}

#[test]
fn every_route_refuses_a_caller_without_a_ticket_or_a_valid_cookie() {
    let daemon = kerberos_daemon("").started();
    let now = jiff::Timestamp::now().as_millisecond();
    let valid = signed_cookie(&daemon, now + 3_600_000);
    let strangers = [
        (String::new(), 401),
        (negotiating(b"junk"), 403),
        (bearing("X-Hadoop-Delegation-Token", "junk"), 403),
        (bearing("Cookie", &valid.replace("alice", "bob")), 401),
        (bearing("Cookie", valid.split("&s=").next().unwrap()), 401),
        (bearing("Cookie", &signed_cookie(&daemon, now - 1)), 401),
    ];
    let strangers = strangers.map(|(options, status)| (daemon.curl(&options), status));
    let alice = daemon.curl(&bearing("Cookie", &valid));

    let table = daemon.workspace.run("server routes --config sqoop.properties").succeeds().stdout.clone();
    let table = ["{key}", "{run}", "{job}", "{user}"].iter().fold(table, |table, key| table.replace(key, "1"));
    let routes: Vec<_> = table.lines().map(|line| line.split_once(' ').unwrap()).collect();
    let (open, routes): (Vec<_>, Vec<_>) =
        routes.into_iter().partition(|(_, path)| ["/health", "/ready"].contains(path));
    assert_eq!(
        open.iter().map(|(method, path)| daemon.curl("").request(method, path, "").status).collect::<Vec<_>>(),
        [200; 2]
    );
    assert!(routes.contains(&("PUT", "/sqoop/v1/job/1/start")), "{table}");
    // No other route is open but the console's own files. Cancelling a delegation token takes the token in place of a login.
    let unrouted = [
        ("POST", "/"),
        ("GET", "/console/../api/v1/jobs"),
        ("POST", "/health"),
        ("GET", "/health/../sqoop/version"),
        ("OPTIONS", "/sqoop/version"),
        ("GET", "/sqoop/?op=GETDELEGATIONTOKEN&user.name=alice"),
        ("PUT", "/sqoop/?op=RENEWDELEGATIONTOKEN&token=junk"),
    ];
    for (method, path) in routes.iter().chain(&unrouted) {
        for (stranger, status) in &strangers {
            let got = stranger.request(method, path, "").status;
            assert!(got == *status || (path.contains("op=") && got == 401), "{method} {path} gave {got}");
        }
    }
    for (method, path) in routes {
        let reply = alice.request(method, path, "");
        if ["/api/v1/server", "/api/v1/audit", "/api/v1/users"].contains(&path) {
            assert!(reply.status == 403 && reply.text.contains("only an administrator"), "{path}: {}", reply.text);
        } else {
            assert!(!matches!(reply.status, 0 | 401 | 403), "{method} {path}: {}", reply.text);
        }
    }
    daemon.curl("").put("version?op=CANCELDELEGATIONTOKEN&token=junk").is_refused(403, "token is unknown");
    daemon.has_audited("user= ip=127.0.0.1 op=authenticate result=refused");
}

#[test]
fn fifty_callers_at_once_all_get_in() {
    let daemon = kerberos_daemon("").started();
    let alice = daemon.user("alice");
    thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| alice.version().ok());
        }
    });
}

#[test]
fn a_repeated_header_is_refused_even_after_a_restart() {
    let mut daemon = kerberos_daemon("").started();
    let header = negotiating(&unused_token(&Kdc::shared().kinit("alice")));
    daemon.curl(&header).version().ok();
    daemon.curl(&header).version().is_refused(401, "replay");
    daemon.restart();
    daemon.curl(&header).version().is_refused(401, "replay");
}

#[test]
fn a_plain_token_and_a_header_of_64_kb_are_answered_with_the_servers_proof() {
    let (daemon, tickets) = (kerberos_daemon("").started(), Kdc::shared().kinit("alice"));
    // A long list of mechanisms stands in for the groups in a ticket of Active Directory's.
    let mechanisms = der(0xa0, &[&der(0x30, &[KERBEROS, &der(6, &[&[1; 48_500]])])]);
    let ticket = der(0xa2, &[&der(4, &[unwrapped(&unused_token(&tickets))])]);
    let large = der(0x60, &[SPNEGO, &der(0xa0, &[&der(0x30, &[&mechanisms, &ticket])])]);
    assert!(negotiating(&large).len() > 64 << 10);
    for token in [unwrapped(&unused_token(&tickets)), &large] {
        let reply = daemon.curl(&negotiating(token)).version();
        reply.ok();
        let proof = BASE64_STANDARD.decode(reply.header("www-authenticate")[0].strip_prefix("Negotiate ").unwrap());
        assert!(memchr::memmem::find(&proof.unwrap(), &[KERBEROS, b"\x02\x00"].concat()).is_some());
    }
}

#[test]
fn the_cookie_outlasts_a_restart_and_user_name_is_ignored() {
    let mut daemon = kerberos_daemon("").started();
    let reply = daemon.user("alice").call("OPTIONS", "version", "");
    let cookie = reply.header("set-cookie")[0].split(';').next().unwrap().to_owned();
    assert!(cookie.starts_with("hadoop.auth=\"u=alice&p=alice@LADLE.TEST&t=kerberos-dt&e="), "{cookie}");
    daemon.restart();
    let beside_another = bearing("Cookie", &format!("hadoop.auth=\"u=x&s=y\"; {cookie}"));
    assert_eq!(daemon.curl(&beside_another).with("--url-query user.name=bob").name(), "alice");
    let another_daemon = kerberos_daemon("").started();
    another_daemon.curl(&beside_another).version().is_refused(401, "not this server's");
}

#[test]
fn hadoops_rules_name_the_user() {
    let rules = "RULE:[2:$1@$0](hdfs@LADLE.TEST)s/.*/root/ RULE:[1:$1](bob)s/b$/b@else/ DEFAULT";
    let daemon = kerberos_daemon("").with_hadoop_settings(&[("hadoop.security.auth_to_local", rules)]).started();
    assert_eq!(daemon.user("HTTP/localhost").name(), "HTTP");
    assert_eq!(daemon.user("hdfs/localhost").name(), "root");
    daemon.user("bob").version().is_refused(403, "no rule of hadoop.security.auth_to_local");
}

#[test]
fn under_the_mechanism_of_mit_a_user_may_have_a_realm() {
    let settings = [
        ("hadoop.security.auth_to_local", "RULE:[1:$1](bob)s/b$/b@else/ DEFAULT"),
        ("hadoop.security.auth_to_local.mechanism", "MIT"),
    ];
    let daemon = kerberos_daemon("").with_hadoop_settings(&settings).started();
    assert_eq!(daemon.user("bob").name(), "bob@else");
}

#[test]
fn aliases_are_served_and_other_principals_of_the_keytab_are_not() {
    let kdc = Kdc::shared();
    let keytab = kdc.add("HTTP/alias.test", "");
    kdc.add("HTTP/unlisted.test", "");
    kdc.add("HTTP/elsewhere.test", "");
    kdc.admin(&format!("ktadd -norandkey -k {keytab} HTTP/localhost HTTP/unlisted.test"));
    let key = "org.apache.sqoop.authentication.kerberos.http";
    let settings = |principals| format!("{key}.keytab={keytab}\n{key}.principal={principals}");
    let mut daemon = kerberos_daemon(&settings("HTTP/_HOST, HTTP/alias.test")).started();
    daemon.user("alice").version().ok();
    daemon.user("alice").by_name("alias.test").version().ok();
    daemon.user("alice").by_name("unlisted.test").version().is_refused(403, "is for \"HTTP/unlisted.test@LADLE.TEST\"");
    daemon.user("alice").by_name("elsewhere.test").version().is_refused(403, "HTTP/elsewhere.test@LADLE.TEST");
    daemon.configure(&kerberos_settings(&settings("*")));
    daemon.restart();
    daemon.user("alice").by_name("unlisted.test").version().ok();
}

#[test]
fn a_wrong_key_version_is_named_and_a_replaced_keytab_is_picked_up() {
    let kdc = Kdc::shared();
    let (keytab, key) = (kdc.add("HTTP/rekeyed.test", ""), "org.apache.sqoop.authentication.kerberos.http");
    let daemon = kerberos_daemon(&format!("{key}.keytab={keytab}\n{key}.principal=HTTP/rekeyed.test")).started();
    let ask = || daemon.user("alice").by_name("rekeyed.test").version();
    ask().ok();
    kdc.admin(&format!("ktadd -k {keytab}.new HTTP/rekeyed.test"));
    ask().is_refused(403, "kvno 2");
    ask().is_refused(403, "Export the keytab again");
    fs::rename(format!("{keytab}.new"), &keytab).unwrap();
    ask().ok();
}

#[test]
fn clock_skew_is_named() {
    let daemon = kerberos_daemon("").started();
    let alice = daemon.user("alice");
    alice.version().ok();
    let ahead = format!("-f +1h curl {}", alice.arguments("GET", "/sqoop/version", ""));
    reply_of(alice.tickets.run("faketime", &ahead)).is_refused(403, "Clock skew too great. Set the clocks");
}

#[test]
fn a_page_of_another_site_cannot_use_the_browsers_ticket() {
    let daemon = kerberos_daemon("").started();
    let own = daemon.curl("").url;
    let ask = |header, value: &str| daemon.user("alice").with(&bearing(header, value)).version();
    for (header, value) in [
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Origin", "http://localhost:1"),
        ("Origin", "null"),
        ("Origin", &format!("{own}.example.test")),
        ("Referer", &format!("http://example.test/{own}")),
    ] {
        ask(header, value).is_refused(403, "another site");
    }
    for (header, value) in [("Sec-Fetch-Site", "same-origin"), ("Origin", &own), ("Referer", &format!("{own}/a"))] {
        ask(header, value).ok();
    }
}

#[test]
fn a_cookie_stays_void_after_its_user_is_enabled_again() {
    let daemon = kerberos_daemon("ladle.administrators.users=carol").started();
    let log_in = || {
        let reply = daemon.user("alice").version();
        daemon.curl(&bearing("Cookie", reply.header("Set-Cookie")[0].split(';').next().unwrap()))
    };
    let old = log_in();
    assert_eq!(old.version().status, 200);
    for account in [r#"{"disabled": true}"#, "{}"] {
        daemon.user("carol").call_api("PUT", "users/alice", account).ok();
        old.version().is_refused(401, "was disabled");
    }
    assert_eq!(log_in().version().status, 200);
}
