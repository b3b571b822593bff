//! Trades a join token for the agent's own credential, keeps that in the member, and renews it.
//!
//! The join token is spent last, so a trade that is cut short anywhere can be repeated. A stored credential is only
//! ever replaced by a better one: an API server in trouble answers 401 to good tokens too.

use std::path::PathBuf;
use std::time::Duration;

use eskadra_api::digest::digest;
use eskadra_api::{ObjectKey, kinds, names};
use eskadra_runtime::secrets::{self, Secret};
use eskadra_runtime::{ApiError, Server, Token};
use eskadra_state::credentials::{self, Endpoint};
use k8s_openapi::jiff::Timestamp;
use tokio::time::sleep;

use super::{Agent, RETRY, admission};

const DEADLINE: Duration = Duration::from_secs(10);
/// How often a running agent checks that the hub still accepts its credential, and whether that is due.
const CHECK_PERIOD: Duration = Duration::from_secs(10);
/// A clock that runs ahead makes every token look due. This is a third of the shortest life that a token can have.
const SHORTEST_RENEWAL: Duration = Duration::from_secs(200);

/// The entries of the agent's Secret in the member.
const TOKEN: &str = "token";
const RESERVE: &str = "reserveToken";
const TRADED: &str = "joinTokenHash";

pub struct Enrolment {
    pub hub: Endpoint,
    /// Read at each attempt, so that a new token needs no restart. It need not exist once it has been traded.
    pub join_token_file: Option<PathBuf>,
    /// Where the credential is kept in the member.
    pub secret: ObjectKey,
    /// The life to ask for, and so how long the agent may be away.
    pub lifetime: Duration,
}

struct Credential {
    token: Token,
    /// Used for nothing but getting a new `token`, and only where the hub issues none that last.
    reserve: Option<Token>,
    /// A hash of the join token that this came from.
    traded: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("cannot use the hub's address or CA: {0}")]
    Endpoint(#[from] credentials::Error),
    #[error(transparent)]
    Hub(ApiError),
    #[error("cannot keep the agent's credential in its Secret: {0}")]
    Store(ApiError),
    #[error(transparent)]
    Admission(admission::Refusal),
    #[error("the join token {0}; make a new one with `eskadra token create`")]
    JoinToken(String),
    #[error("the agent's credential {0}. Everything is left running; `eskadra token create` lets the agent back in")]
    Credential(String),
}

fn is_unauthorized(error: &ApiError) -> bool {
    error.code() == Some(401)
}

/// Why the hub answers 401 to a token: its expiry if that has passed, and else `otherwise`.
fn why_refused(token: &Token, otherwise: &str) -> String {
    let expiry = token.expiry().filter(|expiry| *expiry < Timestamp::now());
    expiry.map_or_else(|| otherwise.to_owned(), |expiry| format!("expired at {expiry}"))
}

/// Runs the agent, whenever it has a credential that the hub accepts, until the future is dropped.
pub async fn run_enrolled(agent: &Agent<'_>, enrolment: &Enrolment) {
    let credentials = Credentials { agent, enrolment };
    loop {
        match credentials.sign_in().await {
            Ok((hub, credential)) => tokio::select! {
                () = agent.run(&hub) => {}
                () = credentials.keep_fresh(&hub, credential) => {}
            },
            Err(problem) => agent.readiness.blocked(credentials.explain(&problem)),
        }
        sleep(RETRY).await;
    }
}

struct Credentials<'a> {
    agent: &'a Agent<'a>,
    enrolment: &'a Enrolment,
}

impl Credentials<'_> {
    fn explain(&self, problem: &Problem) -> String {
        let url = &self.enrolment.hub.url;
        match problem {
            Problem::Hub(ApiError::Unreachable(cause)) if cause.contains("certificate") => {
                format!("the server at {url} is not the hub that the given CA vouches for: {cause}")
            }
            Problem::Hub(ApiError::Unreachable(cause)) => format!("cannot reach the hub at {url}: {cause}"),
            Problem::Hub(error) => format!("cannot use the hub at {url}: {error}"),
            other => other.to_string(),
        }
    }

    fn connect(&self, token: &Token) -> Result<Server, Problem> {
        Ok(Server::hub(self.enrolment.hub.config(token)?).map_err(credentials::Error::from)?)
    }

    /// With the stored credential, or else with one that the join token buys.
    async fn sign_in(&self) -> Result<(Server, Credential), Problem> {
        let (stored, join_token) = (self.load().await?, self.join_token());
        let is_traded = |token: &&Token| stored.as_ref().is_some_and(|stored| stored.traded == Some(hash(token)));
        let untraded = join_token.as_ref().ok().filter(|token| !is_traded(token));
        let credential = match (stored, untraded) {
            (Some(stored), _) => match (self.revive(stored).await, untraded) {
                (Err(Problem::Credential(_)), Some(join_token)) => self.trade(join_token).await?,
                (revived, _) => revived?,
            },
            (None, Some(join_token)) => self.trade(join_token).await?,
            (None, None) => return Err(Problem::JoinToken(join_token.err().unwrap_or_default())),
        };
        if let Ok(join_token) = &join_token {
            self.spend(join_token).await?;
        }
        Ok((self.connect(&credential.token)?, credential))
    }

    /// The error completes "the join token".
    fn join_token(&self) -> Result<Token, String> {
        let file = self.enrolment.join_token_file.as_ref().ok_or("is not given")?;
        let text = std::fs::read_to_string(file)
            .map_err(|error| format!("cannot be read from {}: {error}", file.display()))?;
        let token = Token::new(&text);
        if token.is_well_formed() { Ok(token) } else { Err(format!("in {} is damaged", file.display())) }
    }

    async fn revive(&self, stored: Credential) -> Result<Credential, Problem> {
        let (hub, reserve) = (self.connect(&stored.token)?, stored.reserve.as_ref());
        let refusal = |token| Problem::Credential(why_refused(token, "is refused by the hub, as after an unjoin"));
        match (self.check(&hub).await, reserve) {
            (Err(error), Some(reserve)) if is_unauthorized(&error) => {
                match self.renew(&self.connect(reserve)?, &stored).await {
                    Err(Problem::Hub(error)) if is_unauthorized(&error) => Err(refusal(reserve)),
                    renewed => renewed,
                }
            }
            (Err(error), None) if is_unauthorized(&error) => Err(refusal(&stored.token)),
            (checked, _) => checked.map(|()| stored).map_err(Problem::Hub),
        }
    }

    async fn check(&self, hub: &Server) -> Result<(), ApiError> {
        let cluster = ObjectKey::cluster_scoped(self.agent.cluster);
        hub.with_deadline(DEADLINE).api(&kinds::CLUSTER).get(&cluster).await.map(drop)
    }

    async fn trade(&self, join_token: &Token) -> Result<Credential, Problem> {
        let cluster = self.agent.cluster;
        if join_token.account() != Some(names::join_account(cluster).name) {
            return Err(Problem::JoinToken(format!("was not made for a member named {cluster}")));
        }
        let hub = self.connect(join_token)?.with_deadline(DEADLINE);
        admission::settle(&hub, self.agent).await.map_err(|refusal| match refusal {
            admission::Refusal::Hub(error) if is_unauthorized(&error) => {
                Problem::JoinToken(why_refused(join_token, "has been used already, or was replaced or revoked"))
            }
            admission::Refusal::Hub(error) => Problem::Hub(error),
            other => Problem::Admission(other),
        })?;
        let reserve = Secret::read(&hub, &names::reserve_token(cluster)).await.map_err(Problem::Hub)?;
        let reserve = reserve.and_then(|secret| secret.text("token")).map(|text| Token::new(&text));
        let credential = self
            .renew(&hub, &Credential { token: join_token.clone(), reserve, traded: Some(hash(join_token)) })
            .await?;
        tracing::info!(cluster, "traded the join token for the agent's own credential");
        Ok(credential)
    }

    /// Deletes the account behind the join token, unless that is done, so that the token is worth nothing.
    async fn spend(&self, join_token: &Token) -> Result<(), Problem> {
        let accounts = self.connect(join_token)?.with_deadline(DEADLINE).api(&kinds::SERVICE_ACCOUNT);
        match accounts.delete_named(&names::join_account(self.agent.cluster)).await {
            Err(error) if !matches!(error.code(), Some(401 | 403)) => Err(Problem::Hub(error)),
            _ => Ok(()),
        }
    }

    /// Gets a new token with the rights of `hub`, and stores it with the rest of `old`.
    async fn renew(&self, hub: &Server, old: &Credential) -> Result<Credential, Problem> {
        let account = names::agent_account(self.agent.cluster);
        let token = hub.request_token(&account, self.enrolment.lifetime).await.map_err(Problem::Hub)?;
        let entries = [
            (TOKEN, Some(token.expose())),
            (RESERVE, old.reserve.as_ref().map(Token::expose)),
            (TRADED, old.traded.as_deref()),
        ];
        let stored =
            self.agent.member.apply(&kinds::SECRET, &secrets::manifest(&self.enrolment.secret, &entries)).await;
        stored.map_err(|error| Problem::Store(error.redacted(&kinds::SECRET.group_kind())))?;
        Ok(Credential { token, reserve: old.reserve.clone(), traded: old.traded.clone() })
    }

    async fn load(&self) -> Result<Option<Credential>, Problem> {
        let secret =
            Secret::read(self.agent.member, &self.enrolment.secret).await.map_err(Problem::Store)?.unwrap_or_default();
        let token = |entry| secret.text(entry).map(|text| Token::new(&text));
        Ok(token(TOKEN).map(|current| Credential {
            token: current,
            reserve: token(RESERVE),
            traded: secret.text(TRADED),
        }))
    }

    /// Returns when the hub refuses the credential. An outage is no refusal: the agent runs on, and repairs drift.
    async fn keep_fresh(&self, hub: &Server, mut credential: Credential) {
        let mut was_failing = false;
        let mut renewed_at: Option<tokio::time::Instant> = None;
        loop {
            let is_due = credential.token.is_due(Timestamp::now())
                && renewed_at.is_none_or(|at| at.elapsed() > SHORTEST_RENEWAL);
            let renewal = async {
                self.check(hub).await.map_err(Problem::Hub)?;
                if is_due {
                    credential = self.renew(hub, &credential).await?;
                    hub.reconnect(self.enrolment.hub.config(&credential.token)?).map_err(credentials::Error::from)?;
                    renewed_at = Some(tokio::time::Instant::now());
                    tracing::info!("renewed the agent's credential");
                }
                Ok(())
            };
            match renewal.await {
                Err(Problem::Hub(error)) if is_unauthorized(&error) => return,
                Err(problem) if is_due && !std::mem::replace(&mut was_failing, true) => {
                    tracing::warn!("cannot renew the agent's credential yet: {}", self.explain(&problem));
                }
                Err(_) => {}
                Ok(()) => was_failing = false,
            }
            sleep(CHECK_PERIOD).await;
        }
    }
}

fn hash(token: &Token) -> String {
    digest(&[token.expose()])
}
