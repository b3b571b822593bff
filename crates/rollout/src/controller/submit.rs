//! Puts a person's word on a rollout to the hub, and waits for the answer.

use anyhow::{Context, bail};
use eskadra_api::binding::Binding;
use eskadra_api::rollout::{ActionSpec, RolloutAction, RolloutState, Subject, Verb};
use eskadra_api::{MetaExt, ObjectKey, ObjectMeta, TemplateKey, kinds};
use eskadra_runtime::Server;
use eskadra_runtime::wait::{DEADLINE, wait_within};

pub fn rollout_of(binding: &Binding) -> anyhow::Result<RolloutState> {
    let template = binding.template().as_ref().map(TemplateKey::title).unwrap_or_default();
    RolloutState::of(binding).with_context(|| format!("the {template} has no rollout, as no rollout policy selects it"))
}

/// `spec.revision` may be a number, a whole name, or none for the newest. Returns what has come of it.
pub async fn submit(hub: &Server, binding: &Binding, spec: ActionSpec) -> anyhow::Result<String> {
    let hub = hub.with_deadline(DEADLINE);
    let newest = rollout_of(binding)?.revisions.pop().context("it has no revision yet")?;
    let name = newest.name();
    if let Some(asked) = spec.revision.as_ref().filter(|asked| **asked != name && **asked != newest.number.to_string())
    {
        bail!("the newest revision is {name}, not {asked}");
    }
    let (template, namespace) = (&binding.spec.resource, binding.metadata.namespace.as_deref());
    let resource =
        Subject { api_version: template.api_version.clone(), kind: template.kind.clone(), name: template.name.clone() };
    // A pause is wanted all the more if the revision has changed meanwhile.
    let revision = (spec.revision.is_some() || spec.action != Verb::Pause).then(|| name.clone());
    let by = hub.whoami().await.context("cannot ask the hub who you are")?;
    let spec = ActionSpec { resource, revision, by, ..spec };
    let (kind, generate_name) =
        (kinds::ROLLOUT_ACTION.of(namespace), Some(format!("{:?}-", spec.action).to_lowercase()));
    let metadata = ObjectMeta { generate_name, ..ObjectMeta::default() };
    let action = RolloutAction { metadata, ..RolloutAction::new(kind, ObjectKey::cluster_scoped(""), spec) };

    let api = hub.api(kind);
    let key = api.create(namespace, &action).await?.identity.key();
    // A closure that borrows is not taken to be `Send`, which the dashboard's server needs.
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
    if answer.accepted != Some(true) {
        bail!("refused: {}", answer.message.unwrap_or_default());
    }
    let ActionSpec { stage, cluster, .. } = &action.spec;
    let object = stage.as_deref().or(cluster.as_deref()).unwrap_or_default();
    Ok(match action.spec.action {
        Verb::Approve => format!("Revision {name} is approved for {object}."),
        Verb::Skip => format!("Revision {name} does not wait for {object}."),
        Verb::Force => format!("Revision {name} waits for no approval, window or soak."),
        Verb::Pause => "The rollout is paused.".to_owned(),
        Verb::Resume => "The rollout is resumed.".to_owned(),
        Verb::Undo => format!("Revision {name} is undone in the members. The template still has it."),
    })
}
