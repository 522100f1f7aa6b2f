//! The requests that `object_store` cannot make, such as those for a key that ends with `/`.

use std::sync::OnceLock;

use object_store::ClientOptions;
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::azure::{AzureAuthorizer, AzureCredentialProvider};
use object_store::client::{HttpClient, HttpConnector, HttpRequest, HttpRequestBody};
use object_store::gcp::GcpCredentialProvider;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderMap, HeaderValue, Method, Request, StatusCode};

use super::Outcome;
use super::throttling::Patience;

const ESCAPED_IN_A_KEY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub enum Signature {
    None,
    S3 { keys: AwsCredentialProvider, region: String, is_paying: bool },
    Azure { keys: AzureCredentialProvider, account: String },
    Google(GcpCredentialProvider),
}

pub struct Requests {
    /// A key follows it after a `/`.
    bucket_url: String,
    signature: Signature,
    options: ClientOptions,
    patience: Patience,
    /// Made on first use, since it reads the system's certificates.
    client: OnceLock<HttpClient>,
}

fn failure(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> object_store::Error {
    object_store::Error::Generic { store: "HTTP", source: source.into() }
}

impl Requests {
    pub fn new(bucket_url: String, signature: Signature, options: ClientOptions, patience: Patience) -> Self {
        Self { bucket_url, signature, options, patience, client: OnceLock::new() }
    }

    /// Gives the headers of the reply to a request without a body.
    pub async fn send(&self, method: Method, key: &str) -> Outcome<HeaderMap> {
        let url = format!("{}/{}", self.bucket_url, utf8_percent_encode(key, ESCAPED_IN_A_KEY));
        let mut request = Request::builder().method(method).uri(url).body(HttpRequestBody::empty()).map_err(failure)?;
        self.sign(&mut request).await?;
        let client = match self.client.get() {
            Some(client) => client,
            None => {
                let client = self.patience.connect(&self.options)?;
                self.client.get_or_init(|| client)
            }
        };
        let (reply, body) = client.execute(request).await.map_err(failure)?.into_parts();
        if reply.status.is_success() {
            return Ok(reply.headers);
        }
        let body = body.bytes().await.unwrap_or_default();
        // The library words a refusal in the same way.
        let source = format!("status code: {}: {}", reply.status, String::from_utf8_lossy(&body)).into();
        let path = key.to_owned();
        Err(match reply.status {
            StatusCode::NOT_FOUND => object_store::Error::NotFound { path, source },
            StatusCode::FORBIDDEN => object_store::Error::PermissionDenied { path, source },
            _ => failure(source),
        })
    }

    async fn sign(&self, request: &mut HttpRequest) -> Outcome<()> {
        match &self.signature {
            Signature::None => Ok(()),
            Signature::S3 { keys, region, is_paying } => {
                let keys = keys.get_credential().await?;
                AwsAuthorizer::new(&keys, "s3", region).with_request_payer(*is_paying).try_authorize(request, None)
            }
            Signature::Azure { keys, account } => {
                let keys = keys.get_credential().await?;
                AzureAuthorizer::new(&keys, account).try_authorize(request)
            }
            Signature::Google(keys) => {
                let token = format!("Bearer {}", keys.get_credential().await?.bearer);
                request.headers_mut().insert(AUTHORIZATION, HeaderValue::try_from(token).map_err(failure)?);
                Ok(())
            }
        }
    }
}
