//! A real S3 server, read with AWS's own SDK inside pyarrow, and with curl.

use std::path::Path;

use super::process::{Invocation, Outcome};
use super::python::interpreter;
use super::service::{Instance, Service};

#[derive(Clone, Copy)]
pub struct S3 {
    instance: &'static Instance,
    bucket: &'static str,
}

impl S3 {
    pub const SECRET: &str = "hush-hush";

    /// It has the bucket `lake`, in which each test keeps to paths of its own.
    pub fn shared() -> Self {
        static SERVER: Service = Service::new("s3", 10);
        Self { instance: SERVER.get(&[]), bucket: "lake" }
    }

    /// The bucket `gcs`, which Ladle reaches through a stand-in for Google Cloud Storage.
    pub fn behind_gcs() -> Self {
        Self { bucket: "gcs", ..Self::shared() }
    }

    pub fn gcs_endpoint(&self) -> String {
        format!("http://127.0.0.1:{}/", self.instance.ports[8])
    }

    /// An Iceberg REST catalog without logins and without transactions.
    pub fn catalog_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.instance.ports[9])
    }

    pub fn port(&self) -> u16 {
        self.instance.ports[0]
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    /// With these, no client looks for keys or a region anywhere else.
    pub fn environment(&self) -> [(&'static str, String); 5] {
        [
            ("AWS_ACCESS_KEY_ID", "ladle".to_owned()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET.to_owned()),
            ("AWS_ENDPOINT_URL", self.endpoint()),
            ("AWS_REGION", "us-east-1".to_owned()),
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
        ]
    }

    /// Runs Python in which `s3` is the file system.
    #[track_caller]
    fn python(&self, code: &str) {
        let login = format!("access_key='ladle', secret_key='{}', region='us-east-1'", Self::SECRET);
        let code = format!(
            "import os, pyarrow.fs as fs\ns3 = fs.S3FileSystem({login}, endpoint_override='{}')\n{code}",
            self.endpoint()
        );
        let line = format!("-c {}", shlex::try_quote(&code).unwrap());
        Invocation::new(interpreter(), &line, &self.instance.folder).envs(self.environment()).run().succeeds();
    }

    pub fn create_bucket(&self, name: &str) {
        self.curl(&format!("-X PUT {}/{name}", self.endpoint())).succeeds();
    }

    pub fn upload(&self, path: &str, content: &str) {
        self.python(&format!(
            "with s3.open_output_stream({:?}) as file: file.write(b{content:?})",
            format!("{}{path}", self.bucket)
        ));
    }

    /// With all that is in it, hidden or not.
    pub fn download(&self, folder: &str, into: &Path) {
        self.python(&format!(
            "for file in s3.get_file_info(fs.FileSelector({0:?}, allow_not_found=True, recursive=True)):
               if file.is_file:
                 os.makedirs(os.path.dirname(local := {into:?} + file.path.removeprefix({0:?})), exist_ok=True)
                 open(local, 'wb').write(s3.open_input_file(file.path).read())",
            format!("{}{folder}", self.bucket)
        ));
    }

    pub fn remove_stages(&self, folder: &str) {
        self.python(&format!(
            "for file in s3.get_file_info(fs.FileSelector({:?}, recursive=True)):
               if file.is_file and '/.ladle-' in file.path: s3.delete_file(file.path)",
            format!("{}{folder}", self.bucket)
        ));
    }

    fn curl(&self, line: &str) -> Outcome {
        let signing = format!(
            "--aws-sigv4 aws:amz:us-east-1:s3 -u ladle:{} -H x-amz-content-sha256:UNSIGNED-PAYLOAD",
            Self::SECRET
        );
        Invocation::new("curl", &format!("-fsS --noproxy '*' {signing} {line}"), &self.instance.folder).run()
    }

    /// Spares the start of Python. For a path that needs no escaping.
    pub fn upload_with_curl(&self, path: &str, file: &Path) {
        self.curl(&format!("-T '{}' {}/lake{path}", file.display(), self.endpoint())).succeeds();
    }

    /// Spares the start of Python. For at most 1000 files, whose paths need no escaping.
    pub fn download_with_curl(&self, folder: &str, into: &Path) {
        let prefix = format!("{}/", &folder[1..]);
        let listing =
            self.curl(&format!("'{}/lake?list-type=2&prefix={}'", self.endpoint(), prefix.replace('/', "%2F")));
        listing.succeeds().says("<IsTruncated>false");
        let mut line = "--create-dirs".to_owned();
        for element in listing.stdout.split("<Key>").skip(1) {
            let key = element.split('<').next().unwrap();
            if !key.ends_with('/') {
                line += &format!(" -o '{}' {}/lake/{key}", into.join(&key[prefix.len()..]).display(), self.endpoint());
            }
        }
        self.curl(&format!("--fail-early {line}")).succeeds();
    }

    /// Puts the empty object with a `/` at its end by which Hadoop marks a folder. The path must need no escaping.
    pub fn mark_folder(&self, path: &str) {
        let path = path.replace('=', "%3D");
        self.curl(&format!("-X PUT -H Content-Length:0 {}/{}{path}/", self.endpoint(), self.bucket)).succeeds();
    }

    /// The XML that lists what is directly in a folder, whose path must need no escaping.
    pub fn listing(&self, folder: &str) -> String {
        let query = format!("delimiter=%2F&list-type=2&prefix={}%2F", folder[1..].replace('/', "%2F"));
        self.curl(&format!("'{}/{}?{query}'", self.endpoint(), self.bucket)).succeeds().stdout.clone()
    }

    /// How many multipart uploads under a folder are neither completed nor aborted.
    pub fn open_uploads(&self, folder: &str) -> usize {
        let listing = self.curl(&format!("{}/{}?uploads=", self.endpoint(), self.bucket));
        listing.succeeds().says("ListMultipartUploadsResult").stdout.matches(&format!("<Key>{}/", &folder[1..])).count()
    }
}
