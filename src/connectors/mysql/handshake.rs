//! Logs in: TLS, and the exchange of whichever password plugin the server asks for.

use mysql_common::auth::plugins::{AuthProc, ChallengeResponsePlugin, Context};
use mysql_common::constants::CapabilityFlags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;

use super::login::Login;
use super::packets::{END, OK, Packets};
use crate::data::error::{Error, Result};

const MAX_PACKET: u32 = 1 << 30;
const UTF8MB4: u8 = 45;
const MAX_GREETING_BYTES: usize = 4096;
const MORE_DATA: u8 = 0x01;
const NONCE_BYTES: usize = 20;
/// What `caching_sha2_password` sends when it needs the password itself.
const FULL_AUTHENTICATION: &[u8] = &[4];

struct Credentials<'a> {
    login: &'a Login,
    is_encrypted: bool,
    nonce: Vec<u8>,
}

impl Context for &Credentials<'_> {
    fn pass(&self) -> &[u8] {
        self.login.password.as_bytes()
    }

    fn is_ipc_transport(&self) -> bool {
        false
    }

    fn is_tls_transport(&self) -> bool {
        self.is_encrypted
    }

    fn scramble(&self) -> &[u8] {
        &self.nonce
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        None
    }
}

impl Credentials<'_> {
    fn start(&self, plugin: &AuthPlugin) -> Result<AuthProc> {
        let name = plugin.as_bytes().escape_ascii();
        match plugin {
            AuthPlugin::MysqlClearPassword if !self.is_encrypted => {
                Err(Error::database("it wants the password in clear. Turn on TLS in the URL"))
            }
            AuthPlugin::Sha256Password => self.check_key_retrieval(),
            _ => Ok(()),
        }?;
        AuthProc::init(plugin)
            .map_err(|_| Error::database(format!("it asks for the login plugin {name}, which Ladle lacks")))
    }

    fn check_key_retrieval(&self) -> Result<()> {
        let refusal = || {
            Error::database("it needs the password itself. Turn on TLS in the URL, or add allowPublicKeyRetrieval=true")
        };
        if self.is_encrypted || self.login.allows_key_retrieval { Ok(()) } else { Err(refusal()) }
    }

    fn answer(&self, exchange: &mut AuthProc, challenge: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(exchange
            .run(self, challenge)
            .map_err(|error| Error::database(&error).with_source(error))?
            .data()
            .map(<[u8]>::to_vec))
    }
}

fn send(packets: &mut Packets, packet: &impl MySerialize) -> Result<()> {
    let mut payload = Vec::new();
    packet.serialize(&mut payload);
    packets.send(&payload)
}

/// Returns the connection's id.
pub fn log_in(packets: &mut Packets, login: &Login) -> Result<u32> {
    let foreign = packets.socket.garbled("an answer that is not MySQL's");
    if packets.next_length()? > MAX_GREETING_BYTES {
        return Err(foreign);
    }
    let greeting = packets.payload()?.to_vec();
    let greeting: HandshakePacket = ParseBuf(&greeting).parse(()).map_err(|_| foreign.clone())?;
    let mut capabilities = greeting.capabilities()
        & (CapabilityFlags::CLIENT_LONG_PASSWORD
            | CapabilityFlags::CLIENT_PROTOCOL_41
            | CapabilityFlags::CLIENT_SECURE_CONNECTION
            | CapabilityFlags::CLIENT_TRANSACTIONS
            | CapabilityFlags::CLIENT_LOCAL_FILES
            | CapabilityFlags::CLIENT_MULTI_RESULTS
            | CapabilityFlags::CLIENT_PLUGIN_AUTH
            | CapabilityFlags::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA);
    capabilities
        .set(CapabilityFlags::CLIENT_MULTI_STATEMENTS, login.is_for_statements && login.allows_several_statements);
    // MariaDB keeps the flags of the request for TLS, so they must be complete by then.
    capabilities.set(CapabilityFlags::CLIENT_CONNECT_WITH_DB, !login.database.is_empty());
    match (&login.tls, greeting.capabilities().contains(CapabilityFlags::CLIENT_SSL)) {
        (Some(tls), true) => {
            capabilities |= CapabilityFlags::CLIENT_SSL;
            send(packets, &SslRequest::new(capabilities, MAX_PACKET, UTF8MB4))?;
            packets.socket.start_tls(tls)?;
        }
        (Some(tls), false) if tls.is_required => {
            return Err(Error::connection(format!("{} offers no TLS, which the URL requires", packets.socket.host)));
        }
        _ => {}
    }
    let mut nonce = greeting.nonce();
    nonce.truncate(NONCE_BYTES);
    let mut credentials = Credentials { login, is_encrypted: packets.socket.is_encrypted(), nonce };
    // The server switches to the user's own plugin if it is another.
    let plugin = greeting.auth_plugin().filter(|plugin| *plugin == AuthPlugin::CachingSha2Password);
    let plugin = plugin.unwrap_or(AuthPlugin::MysqlNativePassword);
    let mut exchange = credentials.start(&plugin)?;
    let response = HandshakeResponse::new(
        credentials.answer(&mut exchange, &credentials.nonce)?,
        greeting.server_version_parsed().unwrap_or_default(),
        Some(login.user.as_bytes()),
        Some(login.database.as_bytes()).filter(|name| !name.is_empty()),
        Some(plugin),
        capabilities,
        None,
        MAX_PACKET,
    );
    send(packets, &response)?;
    loop {
        let payload = packets.payload()?.to_vec();
        let challenge = match payload.first() {
            Some(&OK) => return Ok(greeting.connection_id()),
            Some(&END) => {
                let switch: AuthSwitchRequest = ParseBuf(&payload).parse(()).map_err(|_| foreign.clone())?;
                exchange = credentials.start(&switch.auth_plugin())?;
                // Ed25519's nonce is 32 bytes with no terminator, and may itself end in a zero.
                let is_ed25519 = switch.auth_plugin() == AuthPlugin::Ed25519;
                credentials.nonce = match payload.last_chunk::<32>() {
                    Some(nonce) if is_ed25519 => nonce.to_vec(),
                    _ => switch.plugin_data().to_vec(),
                };
                &credentials.nonce[..]
            }
            _ => payload.strip_prefix(&[MORE_DATA]).unwrap_or(&payload),
        };
        if challenge == FULL_AUTHENTICATION {
            credentials.check_key_retrieval()?;
        }
        if let Some(answer) = credentials.answer(&mut exchange, challenge)? {
            packets.send(&answer)?;
        }
    }
}
