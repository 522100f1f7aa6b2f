//! Browsers that show no ticket.

use crate::security::fixture::*;
use crate::support::{Browser, Directory, ENTER, TAB, Tickets};

#[test]
fn a_browser_without_a_ticket_is_told_how_to_set_up_negotiate() {
    let daemon = kerberos_daemon("").started();
    let browser = Browser::open(daemon.port(), Tickets::none());
    browser.visit("/jobs").shows("has shown no Kerberos ticket").shows("AuthServerAllowlist").picture("no-ticket");
    let page = daemon.curl("").request("GET", "/", "");
    assert!(page.header("content-security-policy")[0].starts_with("default-src 'none'; script-src 'self';"));
}

#[test]
fn under_ldap_a_form_signs_in_by_keyboard_and_the_password_is_not_kept() {
    let daemon = Daemon::with_settings(&format!(
        "org.apache.sqoop.security.authentication.type=LDAP
         ladle.authentication.ldap.url=ldap://127.0.0.1:{}
         ladle.authentication.ldap.user.dn=uid={{user}},dc=ladle,dc=test",
        Directory::shared().plain_port
    ));
    let browser = Browser::open(daemon.port(), Tickets::none());
    browser.visit("/links").shows("Password").type_keys(&format!("alice{TAB}alice-{ENTER}")).shows("is wrong");
    browser.picture("sign-in");
    browser.type_keys(&format!("secret{ENTER}")).shows("You have no links yet");
    browser.visit("/").shows("Welcome").shows("alice");
    assert!(!browser.evaluate("JSON.stringify(localStorage)").to_string().contains("secret"));
    browser.press("Sign out").shows("Sign in to Ladle").has_no_errors();
    assert_eq!(daemon.sql("SELECT count(*) FROM tokens"), "0\n");
}
