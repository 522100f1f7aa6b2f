//! An HTTP server on loopback that keeps its requests, for replies that no emulator gives.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Mock {
    pub port: u16,
    requests: Arc<Mutex<String>>,
}

impl Mock {
    /// `reply` gets a request's head, and gives the status and the body.
    pub fn start(reply: impl Fn(&str) -> (u16, &'static str) + Send + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let mock = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = Arc::clone(&mock.requests);
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut reader = BufReader::new(&client);
                let mut request = String::new();
                while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request).is_ok_and(|length| length > 0) {}
                let (status, body) = reply(&request);
                let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
                requests.lock().unwrap().push_str(&request);
                let head = format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
                let _ = client.write_all([&head, body].concat().as_bytes());
            }
        });
        mock
    }

    /// All requests so far, one after the other.
    pub fn requests(&self) -> String {
        self.requests.lock().unwrap().clone()
    }
}
