//! The certificates of the databases' TLS. The servers' own is valid for `localhost`, and not for `127.0.0.1`.

use std::path::Path;
use std::sync::Mutex;

use super::process::Invocation;
use super::quick::assert_not_quick;
use super::service::Service;

/// Opens every store, and the key inside it.
pub const STORE_PASSWORD: &str = "changeit";

#[derive(Clone, Copy, Debug)]
pub enum StoreType {
    Jks,
    Pkcs12,
}

/// Each method returns a path, as text that can go into a URL.
pub struct Certificates {
    pub(super) folder: &'static Path,
}

impl Certificates {
    pub fn shared() -> Self {
        static CERTIFICATES: Service = Service::new("certificates", 0);
        Self { folder: &CERTIFICATES.get(&[]).folder }
    }

    pub fn ca_pem(&self) -> String {
        self.path("ca.pem")
    }

    pub fn ca_key_pem(&self) -> String {
        self.path("ca.key")
    }

    pub fn server_pem(&self) -> String {
        self.path("server.pem")
    }

    pub fn server_key_pem(&self) -> String {
        self.path("server.key")
    }

    /// A CA that signed none of the certificates.
    pub fn unrelated_ca_pem(&self) -> String {
        self.path("unrelated-ca.pem")
    }

    /// The certificate that the user `ladle_cert` must show.
    pub fn client_pem(&self) -> String {
        self.path("client.pem")
    }

    pub fn client_key_pem(&self) -> String {
        self.path("client.key")
    }

    /// PKCS#8, not encrypted.
    pub fn client_key_der(&self) -> String {
        self.path("client.pk8")
    }

    /// A Java store that trusts the CA.
    pub fn trust_store(&self, store_type: StoreType) -> String {
        self.store("trust", store_type, "-importcert -noprompt -alias ca -file ca.pem")
    }

    /// A Java store of the client's key and certificate.
    pub fn key_store(&self, store_type: StoreType) -> String {
        // keytool reads a private key only from another store.
        let export = "pkcs12 -export -in client.pem -inkey client.key -name user -out openssl.p12";
        self.make("openssl.p12", "openssl", &format!("{export} -passout pass:{STORE_PASSWORD}"));
        let import = format!("-importkeystore -srckeystore openssl.p12 -srcstorepass {STORE_PASSWORD}");
        self.store("client", store_type, &import)
    }

    fn store(&self, stem: &str, store_type: StoreType, keytool_line: &str) -> String {
        assert_not_quick("keytool");
        let (extension, java_name) = match store_type {
            StoreType::Jks => ("jks", "JKS"),
            StoreType::Pkcs12 => ("p12", "PKCS12"),
        };
        let name = format!("{stem}.{extension}");
        let line = format!("{keytool_line} -keystore {name} -storetype {java_name} -storepass {STORE_PASSWORD}");
        self.make(&name, "keytool", &line);
        self.path(&name)
    }

    fn make(&self, name: &str, program: &str, line: &str) {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _guard = ONE_AT_A_TIME.lock().unwrap();
        if !self.folder.join(name).exists() {
            Invocation::new(program, line, self.folder).run().succeeds();
        }
    }

    fn path(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }
}
