//! Google Cloud Storage, of which `tests/services/gcs.py` is only a stand-in. Every run here has it as its endpoint.

use super::{Place, Store, suite};
use crate::support::{Certificates, Database, S3};

pub fn key_file(account: &str) -> String {
    let key = std::fs::read_to_string(Certificates::shared().client_key_pem()).unwrap();
    serde_json::json!({ "private_key": key, "private_key_id": "1", "client_email": account }).to_string()
}

#[test]
#[ignore = "slow"]
fn passes_the_suite() {
    suite::run(Store::Google(S3::behind_gcs()));
}

#[test]
fn a_login_that_is_wrong_or_lacking_is_named() {
    let place = Place::new(Store::Google(S3::behind_gcs()), Database::sqlite().with_rows(1));
    place.workspace.write("other.json", key_file("other@ladle.test"));
    place.workspace.write("damaged.json", r#"{"private_key": "hush-hush""#);
    let key_file = "-D fs.gs.auth.service.account.json.keyfile";
    place.import(&format!("{key_file}=other.json")).fails_with("Check the keys");
    place.import(&format!("{key_file}=damaged.json")).fails_with("cannot read the key file").never_says("hush");
    place.import("-D fs.gs.auth.type=UNAUTHENTICATED").fails_with("Check the keys");
    place.import("-D fs.gs.auth.type=USER_CREDENTIALS").fails_with("Give SERVICE_ACCOUNT_JSON_KEYFILE");
    for key in ["fs.gs.auth.impersonation.service.account", "fs.gs.encryption.key"] {
        place.import(&format!("-D {key}=a")).fails_with(&format!("Ladle lacks {key}"));
    }
    assert_eq!(place.dataset().names, [""; 0]);
}
