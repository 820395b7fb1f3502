//! Finds out which account the token belongs to, so that only that account's comments are trusted and edited.

use serde_json::{Value, json};

use crate::auth::ClientAuth;
use crate::transport::ApiRequest;
use crate::{Client, Error, ErrorKind, User};

/// The login under which a workflow's own `GITHUB_TOKEN` writes.
pub const ACTIONS_BOT: &str = "github-actions[bot]";
/// The prefix of a workflow's token and of an App's token. `GET /user` refuses both.
const INSTALLATION_PREFIX: &str = "ghs_";

impl Client {
    /// Returns the login under which our writes appear. If no earlier write has revealed it and GitHub will
    /// not say, the token is assumed to be the workflow's own.
    pub async fn login(&self) -> Result<String, Error> {
        if let Some(login) = self.0.seen_login.get() {
            return Ok(login.clone());
        }
        let asked = self.0.asked_login.get_or_try_init(|| self.ask_login()).await?;
        Ok(asked.as_deref().unwrap_or(ACTIONS_BOT).to_owned())
    }

    /// True if GitHub has confirmed [`Client::login`], and false if it is only assumed.
    pub(crate) fn knows_login(&self) -> bool {
        self.0.seen_login.get().is_some() || matches!(self.0.asked_login.get(), Some(Some(_)))
    }

    /// Makes the client trust the comments and check runs of `login` instead of its own, so that a person's
    /// token can read the history that the Action wrote. It must be called before any write.
    pub fn read_as(&self, login: &str) {
        self.learn_login(login);
    }

    pub(crate) fn learn_login(&self, login: &str) {
        if !login.is_empty() {
            self.0.seen_login.get_or_init(|| login.to_owned());
        }
    }

    async fn ask_login(&self) -> Result<Option<String>, Error> {
        let token = match &self.0.auth {
            ClientAuth::App(app) => return Ok(Some(bot_login(&app.slug(&self.0.transport).await?))),
            ClientAuth::Token(token) => token,
        };
        if !token.expose().starts_with(INSTALLATION_PREFIX) {
            match self.get::<User>("/user".to_owned()).await {
                Ok(user) => return Ok(Some(user.login)),
                Err(error) if error.kind == ErrorKind::Forbidden => {}
                Err(error) => return Err(error),
            }
        }
        let Some(url) = &self.0.graphql_url else { return Ok(None) };
        let request = ApiRequest::post(url, json!({ "query": "{ viewer { login } }" }));
        // A failure is ignored, because the reply to our first comment will reveal the login too.
        let reply = self.send(&request).await.and_then(|reply| reply.json::<Value>()).unwrap_or_default();
        Ok(reply["data"]["viewer"]["login"].as_str().map(bot_login))
    }
}

pub(crate) fn bot_login(slug: &str) -> String {
    format!("{}[bot]", slug.trim_end_matches("[bot]"))
}
