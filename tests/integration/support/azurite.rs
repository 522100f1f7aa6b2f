//! Microsoft's emulator of Azure Blob Storage, read with plain requests.

use std::fs;
use std::path::Path;
use std::sync::Once;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::certificates::Certificates;
use super::service::{Instance, Service};

#[derive(Clone, Copy)]
pub struct Azurite {
    instance: &'static Instance,
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace("%2F", "/")
}

impl Azurite {
    /// The account's host in a URL. Nothing resolves it, since every run names the emulator as its endpoint.
    pub const HOST: &str = "ladle.dfs.azure.invalid";
    pub const KEY: &str = "aHVzaC1odXNo";

    /// It has the container `lake`, in which each test keeps to paths of its own.
    pub fn shared() -> Self {
        static SERVER: Service = Service::new("azurite-blob", 2);
        static CONTAINER: Once = Once::new();
        let azurite = Self { instance: SERVER.get(&[("CERTIFICATES", Certificates::shared().folder)]) };
        CONTAINER.call_once(|| drop(azurite.send("PUT", "", "restype=container", b"")));
        azurite
    }

    /// The value of `fs.azure.abfs.endpoint` for HTTPS.
    pub fn endpoint(&self) -> String {
        format!("localhost:{}", self.instance.ports[1])
    }

    pub fn plain_endpoint(&self) -> String {
        format!("127.0.0.1:{}", self.instance.ports[0])
    }

    /// A shared access signature for all of the account.
    pub fn token() -> String {
        let (rights, expiry, version) = ("rwdlac", "2100-01-01T00:00:00Z", "2019-02-02");
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(Self::KEY).unwrap());
        let signed = hmac::sign(&key, format!("ladle\n{rights}\nb\nsco\n\n{expiry}\n\n\n{version}\n").as_bytes());
        let signature = utf8_percent_encode(&BASE64_STANDARD.encode(signed), NON_ALPHANUMERIC).to_string();
        format!("sv={version}&ss=b&srt=sco&sp={rights}&se={expiry}&sig={signature}")
    }

    #[track_caller]
    fn send(&self, method: &str, path: &str, query: &str, body: &[u8]) -> Vec<u8> {
        let url = format!("http://{}/ladle/lake{}?{}&{query}", self.plain_endpoint(), escaped(path), Self::token());
        let request = ureq::http::Request::builder().method(method).uri(url).header("x-ms-blob-type", "BlockBlob");
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let mut reply = agent.run(request.body(body).unwrap()).unwrap();
        reply.body_mut().with_config().limit(1 << 30).read_to_vec().unwrap()
    }

    pub fn upload(&self, path: &str, content: &str) {
        self.send("PUT", path, "", content.as_bytes());
    }

    /// The paths of the blobs at any depth in a folder.
    pub fn paths(&self, folder: &str) -> Vec<String> {
        let query = format!("restype=container&comp=list&prefix={}/", escaped(&folder[1..]));
        let listing = String::from_utf8(self.send("GET", "", &query, b"")).unwrap();
        listing.split("<Name>").skip(1).map(|rest| format!("/{}", rest.split('<').next().unwrap())).collect()
    }

    /// With all that is in it, hidden or not.
    pub fn download(&self, folder: &str, into: &Path) {
        for path in self.paths(folder) {
            let copy = into.join(&path[folder.len() + 1..]);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::write(copy, self.send("GET", &path, "", b"")).unwrap();
        }
    }
}
