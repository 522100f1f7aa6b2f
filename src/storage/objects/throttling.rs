//! Waits while a store asks for fewer requests. That takes more patience than a store that is down deserves.

use std::time::Duration;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use ureq::http::StatusCode;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy)]
pub struct Patience {
    pub retries: u32,
    pub first_pause: Duration,
}

impl Default for Patience {
    /// As in Hadoop's S3A.
    fn default() -> Self {
        Self { retries: 20, first_pause: Duration::from_millis(500) }
    }
}

impl HttpConnector for Patience {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Patient { client, patience: *self }))
    }
}

#[derive(Debug)]
struct Patient {
    client: HttpClient,
    patience: Patience,
}

#[async_trait]
impl HttpService for Patient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut pause = self.patience.first_pause;
        for _ in 0..self.patience.retries {
            let reply = self.client.execute(request.clone()).await?;
            if ![StatusCode::SERVICE_UNAVAILABLE, StatusCode::TOO_MANY_REQUESTS].contains(&reply.status()) {
                return Ok(reply);
            }
            tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
            pause = pause.saturating_mul(2);
        }
        self.client.execute(request).await
    }
}
