//! Delegation tokens.

use diesel::prelude::*;

use super::schema::tokens;
use super::{Repository, Result, from_json, to_json};
use crate::data::fault::Code;
use crate::data::token::Token;

const MAX_TOKENS_OF_A_USER: i64 = 10_000;

#[derive(Queryable, Insertable)]
#[diesel(table_name = tokens)]
struct TokenRow {
    digest: Vec<u8>,
    owner: String,
    real_user: String,
    owner_groups: String,
    renewer: String,
    proved: bool,
    expires_at: i64,
    limit_at: i64,
}

impl Repository {
    /// Stores a token, and deletes its owner's expired tokens.
    pub fn create_token(&self, token: Token, now_ms: i64) -> Result<()> {
        let Token { digest, owner, real_user, groups, renewer, is_proved, expires_ms, limit_ms } = token;
        let row = TokenRow {
            digest,
            owner,
            real_user,
            owner_groups: to_json(&groups)?,
            renewer,
            proved: is_proved,
            expires_at: expires_ms,
            limit_at: limit_ms,
        };
        let owned = tokens::table.filter(tokens::owner.eq(&row.owner));
        self.write(|database| {
            diesel::delete(owned.filter(tokens::expires_at.le(now_ms))).execute(database)?;
            if owned.count().get_result::<i64>(database)? >= MAX_TOKENS_OF_A_USER {
                return Err(Code::AccessDenied
                    .because(format_args!("a user may hold {MAX_TOKENS_OF_A_USER} delegation tokens. Cancel some")));
            }
            Ok(diesel::insert_into(tokens::table).values(&row).execute(database).map(drop)?)
        })
    }

    pub fn find_token(&self, digest: &[u8]) -> Result<Option<Token>> {
        let row: Option<TokenRow> =
            self.read(|database| Ok(tokens::table.find(digest).first(database).optional()?))?;
        let Some(row) = row else { return Ok(None) };
        Ok(Some(Token {
            digest: row.digest,
            owner: row.owner,
            real_user: row.real_user,
            groups: from_json("token", &row.owner_groups)?,
            renewer: row.renewer,
            is_proved: row.proved,
            expires_ms: row.expires_at,
            limit_ms: row.limit_at,
        }))
    }

    pub fn extend_token(&self, digest: &[u8], expires_ms: i64) -> Result<()> {
        let update = diesel::update(tokens::table.find(digest)).set(tokens::expires_at.eq(expires_ms));
        self.write(|database| Ok(update.execute(database).map(drop)?))
    }

    pub fn delete_token(&self, digest: &[u8]) -> Result<()> {
        self.write(|database| Ok(diesel::delete(tokens::table.find(digest)).execute(database).map(drop)?))
    }

    pub fn purge_tokens(&self, now_ms: i64) -> Result<()> {
        let expired = tokens::table.filter(tokens::expires_at.le(now_ms));
        self.write(|database| Ok(diesel::delete(expired).execute(database).map(drop)?))
    }
}
