//! Tells another system how a scheduled run has ended.

use std::thread;
use std::time::Duration;

use serde_json::json;
use tracing::warn;

use super::{Result, Service};
use crate::data::access::ResourceKind;
use crate::data::error::{self, Error};
use crate::data::fault::Code;
use crate::data::stamp::rfc_3339;
use crate::data::submission::{Status, Submission};
use crate::job::schedule::JobSchedule;
use crate::security::keys;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The pause before each attempt to call a webhook.
const PAUSES_IN_SECONDS: [u64; 4] = [0, 1, 10, 60];

impl Service {
    pub(super) fn call_webhook(&self, state: &JobSchedule, run: &Submission) -> Result<()> {
        let job_id = state.job_id;
        let has_succeeded = run.status == Status::Succeeded;
        let webhook = if has_succeeded { &state.schedule.on_success } else { &state.schedule.on_failure };
        let Some(url) = webhook.clone() else { return Ok(()) };
        let name = self.name(ResourceKind::Job, job_id)?;
        let rows = run.totals.unwrap_or_default().rows;
        let outcome = run.error.as_ref().map_or_else(|| format!("moved {rows} rows"), |why| format!("failed: {why}"));
        // Chat servers take `text` as markup.
        let text = format!("Job {} {outcome}", name.clone().unwrap_or_else(|| job_id.to_string()));
        let body = json!({
            "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            "job": job_id,
            "job_name": name,
            "run": run.id,
            "status": run.status,
            "tick": run.tick.map(rfc_3339),
            "tries": state.tries,
            "rows": rows,
            "warnings": run.warnings,
            "error": run.error,
        });
        // The list of allowed webhooks may have shrunk since the schedule was saved.
        let allowed = self.webhooks.check(&url);
        let call = move || {
            if let Err(error) = allowed.and_then(|()| post_patiently(&url, &body.to_string())) {
                warn!("The webhook of job {job_id} has failed: {error}");
            }
        };
        let thread = thread::Builder::new().name("webhook".to_owned());
        thread.spawn(call).map(drop).map_err(|cause| Code::Unexpected.because(cause))
    }
}

/// A redirect or a proxy would lead to an address that nobody has allowed.
fn post_patiently(url: &str, body: &str) -> error::Result<()> {
    let authorities = if url.starts_with("https:") { keys::trusted_certificates(None)? } else { Vec::new() };
    let config = ureq::Agent::config_builder().tls_config(keys::trusting(&authorities)).timeout_global(Some(TIMEOUT));
    let agent = config.max_redirects(0).http_status_as_error(false).proxy(None).build().new_agent();
    let mut last_error = String::new();
    for seconds in PAUSES_IN_SECONDS {
        thread::sleep(Duration::from_secs(seconds));
        last_error = match agent.post(url).content_type("application/json").send(body).map(|reply| reply.status()) {
            Ok(status) if status.is_success() => return Ok(()),
            Ok(status) if status.is_server_error() || status == 429 => format!("its server answers {status}"),
            Ok(status) => return Err(Error::connection(format!("its server answers {status}"))),
            Err(cause) => cause.to_string().replace(url, "its URL"),
        };
    }
    Err(Error::connection(last_error))
}
