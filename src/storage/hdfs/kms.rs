//! Asks Hadoop's KMS for a file's key in the name of a proxied user, or with a task's token.
//!
//! The HDFS client can do neither, and would have the KMS judge the server in place of its caller. So it is sent to
//! a port on loopback, under a path that only it is told, and this passes its requests on.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::data::error::{Error, Result, quoted};
use crate::data::tickets::Tickets;
use crate::security::keys;
use crate::storage::from_io;

const TIMEOUT: Duration = Duration::from_secs(25);
const MAX_MESSAGE_BYTES: u64 = 64 << 10;

pub enum Proof {
    /// Somebody's own tickets, and the user that they act for.
    Proxy(Arc<dyn Tickets>, String),
    Tokens(Vec<String>),
}

/// It serves until it is dropped.
pub struct KmsRelay {
    address: SocketAddr,
    secret: String,
    is_over: Arc<AtomicBool>,
}

/// Each host of `kms://SCHEME@HOST;HOST:PORT/PATH`, with its URL.
fn servers(provider: &str) -> Option<Vec<(String, String)>> {
    let (scheme, rest) = provider.strip_prefix("kms://")?.split_once('@')?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (hosts, port) = authority.split_at(authority.rfind(':').unwrap_or(authority.len()));
    let url = |host: &str| (host.to_owned(), format!("{scheme}://{host}{port}{}", path.trim_end_matches('/')));
    Some(hosts.split(';').map(url).collect())
}

impl KmsRelay {
    pub fn start(provider: &str, proof: Proof) -> Result<Self> {
        let unreadable = || Error::invalid(format!("{} is not kms://SCHEME@HOST:PORT/PATH", quoted(provider)));
        let kms = Arc::new(Kms { servers: servers(provider).ok_or_else(unreadable)?, proof });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(from_io)?;
        let address = listener.local_addr().map_err(from_io)?;
        let secret = uuid::Uuid::new_v4().simple().to_string();
        let relay = Self { address, secret: secret.clone(), is_over: Arc::default() };
        let start = format!("POST /{secret}/");
        let is_over = Arc::clone(&relay.is_over);
        std::thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !is_over.load(SeqCst)).flatten() {
                let kms = Arc::clone(&kms);
                let start = start.clone();
                // Without a thread the connection closes, and the HDFS client reports that.
                let _ = std::thread::Builder::new().spawn(move || kms.answer(&client, &start));
            }
        });
        Ok(relay)
    }

    /// What the HDFS client is given in place of the real one.
    pub fn provider(&self) -> String {
        format!("kms://http@{}/{}", self.address, self.secret)
    }
}

impl Drop for KmsRelay {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
        // A connection wakes the listening thread, so that it ends.
        let _ = TcpStream::connect(self.address);
    }
}

struct Kms {
    servers: Vec<(String, String)>,
    proof: Proof,
}

impl Kms {
    fn answer(&self, mut client: &TcpStream, start: &str) -> io::Result<()> {
        client.set_read_timeout(Some(TIMEOUT))?;
        let mut request = BufReader::new(client.take(MAX_MESSAGE_BYTES));
        let head = request.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let head = head.collect::<io::Result<Vec<_>>>()?;
        let path = head
            .first()
            .and_then(|line| line.strip_prefix(start)?.split_once('?'))
            .ok_or(io::ErrorKind::InvalidData)?
            .0;
        let length =
            head.iter().find_map(|line| line.to_ascii_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = Vec::new();
        request.take(length.unwrap_or(0)).read_to_end(&mut body)?;
        let (status, reply) = self.decrypt(path, &body).unwrap_or_else(|error| (502, error.to_string()));
        // After a 401 the client would log in by itself.
        let status = if status == 401 { 403 } else { status };
        write!(client, "HTTP/1.1 {status} \r\ncontent-length: {}\r\nconnection: close\r\n\r\n{reply}", reply.len())
    }

    fn decrypt(&self, path: &str, body: &[u8]) -> Result<(u16, String)> {
        let mut outcome = Err(Error::invalid("the job has no token for the KMS"));
        for (host, url) in &self.servers {
            let url = format!("{url}/{path}?eek_op=decrypt");
            let attempts: Vec<_> = match &self.proof {
                Proof::Tokens(tokens) => {
                    tokens.iter().map(|it| (url.clone(), "X-Hadoop-Delegation-Token", it.clone())).collect()
                }
                Proof::Proxy(tickets, user) => {
                    let ticket = BASE64_STANDARD.encode(tickets.greet("HTTP", host)?.step(None)?.unwrap_or_default());
                    let url = format!("{url}&doAs={}", utf8_percent_encode(user, NON_ALPHANUMERIC));
                    vec![(url, "Authorization", format!("Negotiate {ticket}"))]
                }
            };
            for (url, header, proof) in attempts {
                outcome = post(&url, (header, &proof), body);
                if matches!(outcome, Ok((200, _))) {
                    return outcome;
                }
            }
        }
        outcome
    }
}

fn post(url: &str, (header, proof): (&str, &str), body: &[u8]) -> Result<(u16, String)> {
    let trusted = if url.starts_with("https:") { keys::trusted_certificates(None)? } else { Vec::new() };
    let agent = ureq::Agent::config_builder().tls_config(keys::trusting(&trusted)).proxy(None);
    let agent = agent.timeout_global(Some(TIMEOUT)).max_redirects(0).http_status_as_error(false);
    let sent = agent.build().new_agent().post(url).header(header, proof).content_type("application/json").send(body);
    let mut reply = sent.map_err(Error::storage)?;
    let text = reply.body_mut().with_config().limit(MAX_MESSAGE_BYTES).read_to_string().map_err(Error::storage)?;
    Ok((reply.status().as_u16(), text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_may_name_several_hosts() {
        let urls: Vec<_> = servers("kms://https@a;b:9600/kms/").unwrap().into_iter().map(|(_, url)| url).collect();
        assert_eq!(urls, ["https://a:9600/kms", "https://b:9600/kms"]);
    }
}
