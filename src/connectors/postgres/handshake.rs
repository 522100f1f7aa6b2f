//! The start of a connection: encryption, and then the login.

use bytes::BufMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::backend::{AuthenticationSaslBody, Message};
use postgres_protocol::message::frontend;

use super::client::Client;
use super::login::{ChannelBinding, GssEncryption, Login};
use crate::data::error::{Error, Result};
use crate::data::tickets::Conversation;

const MAX_LOGIN_MESSAGE_BYTES: usize = 1 << 16;
const NO_BINDING: &str =
    "it offers no channel binding, which the URL requires. That needs TLS, scram-sha-256 and PostgreSQL 11 or later";
const TLS_REQUEST: u32 = 80_877_103;
const GSS_ENCRYPTION_REQUEST: u32 = 80_877_104;

impl Client {
    pub fn encrypt(&mut self, login: &Login) -> Result<()> {
        let host = self.socket.host.clone();
        let greeting = match login.kerberos.encryption {
            GssEncryption::Disable => None,
            GssEncryption::Prefer => login.kerberos.greet(&host).ok(),
            GssEncryption::Require => Some(login.kerberos.greet(&host)?),
        };
        if let Some((conversation, token)) = greeting {
            if self.agrees_to(GSS_ENCRYPTION_REQUEST, b'G')? {
                return self.socket.start_gss(conversation, token);
            } else if login.kerberos.encryption == GssEncryption::Require {
                return Err(Error::connection(format!("{host} offers no GSSAPI encryption, which the URL requires")));
            }
        }
        match &login.tls {
            Some(tls) if self.agrees_to(TLS_REQUEST, b'S')? => self.socket.start_tls(tls),
            Some(tls) if tls.is_required => {
                Err(Error::connection(format!("{host} offers no TLS, which the URL requires")))
            }
            _ => Ok(()),
        }
    }

    fn agrees_to(&mut self, request: u32, yes: u8) -> Result<bool> {
        self.socket.send([8_u32.to_be_bytes(), request.to_be_bytes()].as_flattened())?;
        let answer = self.socket.peek(1)?[0];
        self.socket.take(1);
        if answer == yes || answer == b'N' {
            Ok(answer == yes)
        } else {
            Err(self.socket.garbled("an answer that is not PostgreSQL's"))
        }
    }

    fn send_gss_token(&mut self, token: &[u8]) -> Result<()> {
        self.send(|out| {
            out.put_u8(b'p');
            out.put_u32(token.len() as u32 + 4);
            out.put_slice(token);
            Ok(())
        })
    }

    fn choose_scram(
        &self,
        offer: &AuthenticationSaslBody,
        login: &Login,
    ) -> Result<(&'static str, sasl::ChannelBinding)> {
        let is_offered = offer.mechanisms().any(|name| Ok(name == sasl::SCRAM_SHA_256_PLUS));
        let is_offered = is_offered.map_err(|error| self.socket.garbled(error))?;
        match self.socket.certificate_hash().filter(|_| login.channel_binding != ChannelBinding::Disable) {
            Some(hash) if is_offered => {
                Ok((sasl::SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash)))
            }
            // A server that did offer it then sees that the offer was lost on its way.
            Some(_) => Ok((sasl::SCRAM_SHA_256, sasl::ChannelBinding::unrequested())),
            None => Ok((sasl::SCRAM_SHA_256, sasl::ChannelBinding::unsupported())),
        }
    }

    pub fn authenticate(&mut self, login: &Login) -> Result<()> {
        self.send(|out| {
            frontend::startup_message(login.parameters.iter().map(|(name, value)| (*name, value.as_str())), out)
        })?;
        let host = self.socket.host.clone();
        let password = || login.password_for(&host).map(String::into_bytes);
        let mut lacks_binding = login.channel_binding == ChannelBinding::Require;
        let mut scram = None;
        let mut gss = None::<Box<dyn Conversation>>;
        loop {
            if self.next_length()? > MAX_LOGIN_MESSAGE_BYTES {
                return Err(self.socket.garbled("an answer that is not PostgreSQL's"));
            }
            match (self.receive()?, &mut scram) {
                (Message::AuthenticationSasl(body), None) => {
                    let (mechanism, binding) = self.choose_scram(&body, login)?;
                    lacks_binding &= mechanism != sasl::SCRAM_SHA_256_PLUS;
                    if lacks_binding {
                        return Err(Error::database(NO_BINDING));
                    }
                    let exchange = scram.insert(sasl::ScramSha256::new(&password()?, binding));
                    self.send(|out| frontend::sasl_initial_response(mechanism, exchange.message(), out))?;
                }
                _ if lacks_binding => return Err(Error::database(NO_BINDING)),
                (Message::AuthenticationCleartextPassword, None) => {
                    let password = password()?;
                    self.send(|out| frontend::password_message(&password, out))?;
                }
                (Message::AuthenticationMd5Password(body), None) => {
                    let hash = md5_hash(login.user.as_bytes(), &password()?, body.salt());
                    self.send(|out| frontend::password_message(hash.as_bytes(), out))?;
                }
                (Message::AuthenticationSaslContinue(body), Some(exchange)) => {
                    exchange.update(body.data()).map_err(|error| Error::database(&error).with_source(error))?;
                    self.send(|out| frontend::sasl_response(exchange.message(), out))?;
                }
                (Message::AuthenticationSaslFinal(body), Some(exchange)) => {
                    exchange.finish(body.data()).map_err(|error| Error::database(&error).with_source(error))?;
                    scram = None;
                }
                (Message::AuthenticationGss | Message::AuthenticationSspi, None) => {
                    let (conversation, token) = login.kerberos.greet(&self.socket.host)?;
                    gss = Some(conversation);
                    self.send_gss_token(&token)?;
                }
                (Message::AuthenticationGssContinue(body), None) => {
                    if let Some(conversation) = &mut gss
                        && let Some(token) = conversation.step(Some(body.data()))?
                    {
                        self.send_gss_token(&token)?;
                    }
                }
                (Message::ReadyForQuery(_), None)
                    if gss.as_ref().is_some_and(|conversation| !conversation.is_established()) =>
                {
                    return Err(Error::database("it has not proved itself by Kerberos"));
                }
                (Message::AuthenticationOk, None) => {}
                (Message::BackendKeyData(body), None) => self.backend_key = (body.process_id(), body.secret_key()),
                (Message::ReadyForQuery(_), None) => return Ok(()),
                _ => {
                    return Err(Error::database(
                        "it asks for a kind of login that Ladle lacks. Allow this user scram-sha-256, gss or cert",
                    ));
                }
            }
        }
    }
}
