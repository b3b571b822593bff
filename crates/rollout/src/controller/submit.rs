//! A release's rollout as a client sees it. Puts a person's word on it to the hub, and waits for the answer.

use std::time::Duration;

use anyhow::{Context, bail};
use eskadra_api::binding::Binding;
use eskadra_api::rollout::{ActionSpec, ActionStatus, Outcome, Release, RolloutAction, RolloutReport, Subject, Verb};
use eskadra_api::{MetaExt, ObjectKey, ObjectMeta, TemplateKey, kinds};
use eskadra_runtime::wait::{DEADLINE, wait_within};
use eskadra_runtime::{ApiError, Server};
use serde_json::json;

use crate::actions::ARRIVING;

/// Longer than the hub waits for the objects that follow a pre hook.
const ARRIVAL_PATIENCE: Duration = Duration::from_secs(75);

/// Where a client reads a rollout.
#[derive(Clone)]
pub enum Rollout {
    Release(ObjectKey),
    /// A workload's binding shows its release's, also to someone who may not read Releases.
    Binding(ObjectKey, Subject),
}

impl Rollout {
    pub fn of_binding(binding: &Binding) -> Self {
        let template = &binding.spec.resource;
        let (api_version, kind, name) = (template.api_version.clone(), template.kind.clone(), template.name.clone());
        Self::Binding(binding.metadata.key(), Subject { api_version, kind, name })
    }

    fn subject(&self) -> (Option<&str>, Subject) {
        match self {
            Self::Release(key) => {
                let kind = kinds::RELEASE.of(key.namespace());
                (
                    key.namespace(),
                    Subject { api_version: kind.api_version(), kind: kind.kind.to_string(), name: key.name.clone() },
                )
            }
            Self::Binding(key, template) => (key.namespace(), template.clone()),
        }
    }

    pub fn title(&self) -> String {
        let (namespace, Subject { api_version, kind, name }) = self.subject();
        TemplateKey::new(&api_version, &kind, namespace, &name).title()
    }

    /// `None` if it has none, or is gone.
    pub async fn report(&self, hub: &Server) -> Result<Option<RolloutReport>, ApiError> {
        let key = match self {
            Self::Release(key) => {
                let release = hub.api(kinds::RELEASE.of(key.namespace())).get_as::<Release>(key).await?;
                return Ok(release.filter(|release| release.spec.state.is_staged()).map(|release| release.status));
            }
            Self::Binding(key, _) => key,
        };
        let Some(binding) = hub.api(kinds::BINDING.of(key.namespace())).get_as::<Binding>(key).await? else {
            return Ok(None);
        };
        let Some(report) = binding.status.rollout else { return Ok(None) };
        // The binding follows the Release by a moment.
        let release = match &report.release {
            Some(name) => {
                let key = ObjectKey::new(key.namespace(), name);
                hub.api(kinds::RELEASE.of(key.namespace())).get_as::<Release>(&key).await.ok().flatten()
            }
            None => None,
        };
        let newer = release.filter(|_| report.revision.is_some()).map(|release| release.status);
        let (template_generation, release) = (report.template_generation, report.release.clone());
        Ok(Some(newer.map_or(report, |newer| RolloutReport { template_generation, release, ..newer })))
    }

    pub fn has_none(&self) -> String {
        format!("the {} has no rollout, as no rollout policy selects it", self.title())
    }

    /// The newest revision, once all that has been applied is in it.
    pub async fn newest(&self, hub: &Server) -> anyhow::Result<RolloutReport> {
        // A closure that borrows is not taken to be `Send`, which the dashboard's server needs.
        let (rollout, server) = (self.clone(), hub.clone());
        let look = async move || {
            let report = rollout.report(&server).await?;
            Ok(report
                .as_ref()
                .is_none_or(|it| it.revision.is_some() || it.phase == eskadra_api::rollout::Phase::Blocked)
                .then_some(report))
        };
        let report = match wait_within(ARRIVAL_PATIENCE, look).await? {
            Some(report) => report,
            None => self.report(hub).await?,
        };
        let report = report.with_context(|| self.has_none())?;
        anyhow::ensure!(report.revision.is_some(), "it has no whole revision yet: {}", report.message);
        Ok(report)
    }

    /// `spec.revision` may be a number, a whole name, or none for the newest. Returns what has come of it.
    pub async fn submit(&self, hub: &Server, spec: ActionSpec) -> anyhow::Result<String> {
        let (ActionSpec { action, revision, stage, cluster, .. }, _) = self.ask(hub, spec).await?;
        let (name, object) = (revision.unwrap_or_default(), stage.or(cluster).unwrap_or_default());
        Ok(match action {
            Verb::Approve => format!("Revision {name} is approved for {object}."),
            Verb::Skip => format!("Revision {name} does not wait for {object}."),
            Verb::Force => format!("Revision {name} waits for no approval, window or soak."),
            Verb::Pause => "The rollout is paused.".to_owned(),
            Verb::Resume => "The rollout is resumed.".to_owned(),
            Verb::Undo if name.is_empty() => {
                "The newest revision is undone in the members. The templates still have it.".to_owned()
            }
            Verb::Undo => format!("Revision {name} is undone in the members. The templates still have it."),
            Verb::Diff => format!("Revision {name} in {object}:"),
        })
    }

    /// Returns the action as it was put, and the answer.
    pub async fn ask(&self, hub: &Server, spec: ActionSpec) -> anyhow::Result<(ActionSpec, ActionStatus)> {
        let hub = hub.with_deadline(DEADLINE);
        let (mut put, mut answer) = self.put(&hub, spec.clone()).await?;
        // What was applied just before this had yet to show in the status.
        if spec.revision.is_none() && answer.message.as_deref() == Some(ARRIVING) {
            (put, answer) = self.put(&hub, spec).await?;
        }
        anyhow::ensure!(answer.accepted == Some(true), "refused: {}", answer.message.unwrap_or_default());
        Ok((put, answer))
    }

    async fn put(&self, hub: &Server, spec: ActionSpec) -> anyhow::Result<(ActionSpec, ActionStatus)> {
        // A pause or an undo is wanted all the more if the next revision is arriving.
        let newest = match (spec.action, &spec.revision) {
            (Verb::Pause | Verb::Undo, None) => self.report(hub).await?.with_context(|| self.has_none())?,
            _ => self.newest(hub).await?,
        };
        if let Some((asked, name)) = spec.revision.as_ref().zip(newest.revision.as_ref()) {
            anyhow::ensure!(
                asked == name || name.split('-').next() == Some(asked),
                "the newest revision is {name}, not {asked}"
            );
        }
        let revision = newest.revision.filter(|_| spec.revision.is_some() || spec.action != Verb::Pause);
        let by = hub.whoami().await.context("cannot ask the hub who you are")?;
        let (namespace, resource) = self.subject();
        let spec = ActionSpec { resource, revision, by, ..spec };
        let (kind, generate_name) =
            (kinds::ROLLOUT_ACTION.of(namespace), Some(format!("{:?}-", spec.action).to_lowercase()));
        let metadata = ObjectMeta { generate_name, ..ObjectMeta::default() };
        let action = RolloutAction { metadata, ..RolloutAction::new(kind, ObjectKey::cluster_scoped(""), spec) };

        let api = hub.api(kind);
        let key = api.create(namespace, &action).await?.identity.key();
        let asked = key.clone();
        let answer = async move || {
            Ok(api
                .get_as::<RolloutAction>(&asked)
                .await?
                .map(|action| action.status)
                .filter(|status| status.accepted.is_some()))
        };
        let Some(answer) = wait_within(DEADLINE * 3, answer).await? else {
            bail!(
                "the hub has not answered the {} {key} yet. It takes effect when the hub does, unless you delete it",
                kind.kind
            );
        };
        Ok((action.spec, answer))
    }
}

/// For a restored hub, which may have an approval that was ended since. Returns the titles of those that it has paused.
pub async fn pause_unfinished(hub: &Server) -> Result<Vec<String>, ApiError> {
    let mut paused = Vec::new();
    for kind in kinds::RELEASE.both() {
        let api = hub.api(kind);
        for release in api.list_as::<Release>(None).await? {
            let rollout = &release.spec.state;
            let is_open = rollout
                .newest()
                .is_some_and(|it| it.outcome == Outcome::Rolling && (it.forced || !it.approved.is_empty()));
            if is_open && rollout.paused.is_none() {
                let why = "paused, as the hub was restored with the approvals of an earlier time";
                api.merge_patch(&release.metadata.key(), &json!({"spec": {"state": {"paused": why}}})).await?;
                paused.push(release.id().to_string());
            }
        }
    }
    Ok(paused)
}
