//! The listening sockets, which are bound before root is given up.

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};

use socket2::{Domain, Socket, Type};

use crate::data::error::{Error, Result};
use crate::settings::Settings;

const BACKLOG: i32 = 1024;

/// A host name may have several addresses, and not each need work.
pub fn bind(settings: &Settings) -> Result<Vec<TcpListener>> {
    let port = settings.port;
    let host = settings.bind.as_str();
    let bind_all = || {
        let (bound, failed): (Vec<_>, Vec<_>) = (host, port).to_socket_addrs()?.map(listen).partition(Result::is_ok);
        if bound.is_empty() { failed } else { bound }.into_iter().collect::<io::Result<_>>()
    };
    bind_all().map_err(|cause| {
        Error::invalid(format!(
            "cannot listen on port {port} of {host}: {cause}. Check org.apache.sqoop.jetty.port and ladle.bind"
        ))
        .with_source(cause)
    })
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
