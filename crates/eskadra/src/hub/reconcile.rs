//! One template's turn: claim it, bind it, schedule it, deliver it, report on it.
//!
//! Each step compares before it writes, so a turn can be cut short anywhere and repeated at any time.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use eskadra_api::TemplateKey;
use eskadra_api::binding::Binding;
use eskadra_api::policy::PropagationPolicy;
use eskadra_binding::Outcome;
use eskadra_interpreter::{Interpreter, Template};
use eskadra_propagation::{self as propagation, Activation};
use eskadra_runtime::records::{StoredBinding, reaching};
use eskadra_runtime::{ApiError, Entry, Priority};
use k8s_openapi::api::core::v1::ObjectReference;

use super::bind::{Bound, unclaimed};
use super::deletion::{follow_deletion, owner_of, report_standstill, retire};
use super::deliver::{Delivered, Works};
use super::stored_template::StoredTemplate;
use super::templates::Shelf;
use super::{Hub, deliver, dependants, outliving, status, unreadable, values};

/// A template and its binding, each as last read or written.
pub(super) struct Pass<'a> {
    pub hub: &'a Hub,
    pub shelf: &'a Shelf,
    pub stored: Arc<Entry<StoredTemplate>>,
    pub template: Template,
    pub interpreter: Interpreter,
    pub bound: Option<(Arc<Entry<StoredBinding>>, Binding)>,
}

pub(super) async fn turn(hub: Arc<Hub>, key: TemplateKey, priority: Priority) -> Result<(), ApiError> {
    if priority == Priority::Status
        && let Some(wait) = status::wait_for_agents(&hub, &key)
    {
        hub.queue.add_after(key, priority, wait);
        return Ok(());
    }
    take_turn(&hub, &key, priority).await.map(drop)
}

/// Returns what came of it, if it came as far as delivery.
pub(super) async fn take_turn(hub: &Hub, key: &TemplateKey, priority: Priority) -> Result<Option<Outcome>, ApiError> {
    let deleted_uid = hub.deleted.lock().remove(key);
    let fleet_changes = hub.fleet_changes.load(Ordering::SeqCst);
    let result = run(hub, key, deleted_uid.as_deref(), priority).await;
    if hub.fleet_changes.load(Ordering::SeqCst) != fleet_changes {
        hub.queue.add(key.clone(), Priority::Resync);
    }
    if let (Err(_), Some(uid)) = (&result, deleted_uid) {
        hub.deleted.lock().entry(key.clone()).or_insert(uid);
    }
    result
}

async fn run(
    hub: &Hub,
    key: &TemplateKey,
    deleted_uid: Option<&str>,
    priority: Priority,
) -> Result<Option<Outcome>, ApiError> {
    let binding = hub.binding_of(key);
    if binding.is_none() {
        hub.ledger.lock().forget(key);
        outliving::release(hub, key).await;
    }
    if let Some(binding) = binding.as_ref().filter(|binding| binding.deleting) {
        return retire(hub, key, binding).await.map(|()| None);
    }
    let bound = binding.map(|entry| entry.binding.parse().map(|binding| (entry, binding))).transpose()?;
    let shelf = hub.templates.shelf(&key.kind);
    // A deletion that the watch did show is still followed: a CRD takes its objects along before it goes.
    let is_missing = shelf.as_ref().is_some_and(|own| own.store.is_synced() && own.store.get(&key.object).is_none());
    if let Some(fault) = hub.templates.fault(&key.kind).filter(|_| !is_missing) {
        if let Some((entry, binding)) = &bound {
            report_standstill(hub, key, (entry, binding), unreadable::standstill(&fault)).await?;
        }
        return Ok(None);
    }
    let Some(shelf) = shelf else { return Ok(None) };

    let stored = shelf.store.get(&key.object);
    let owner_was_deleted =
        bound.as_ref().zip(deleted_uid).is_some_and(|((_, binding), uid)| owner_of(binding) == Some(uid));
    let Some(stored) = stored.filter(|stored| !owner_was_deleted || Some(stored.uid.as_str()) == deleted_uid) else {
        if shelf.store.is_synced() {
            follow_deletion(hub, key, bound, deleted_uid).await?;
        }
        return Ok(None);
    };
    // Its finalizers or the garbage collector are at work. Whether the copies go shows when it is gone.
    if stored.deleting {
        return Ok(None);
    }
    let template = shelf.open(&stored)?;
    let interpreter = hub.interpreter(template.api_version(), &key.kind.kind);
    let mut pass = Pass { hub, template, interpreter, shelf: &shelf, stored, bound };
    let result = pass.run(priority).await.map_err(|error| error.redacted(&key.kind));
    // If the hub refuses the claim, the binding or a status, there may be no condition to put the cause in.
    if let Err(refusal) = &result
        && refusal.is_lasting()
    {
        pass.warn("ApplyPolicyFailed", &refusal.to_string());
    }
    result
}

impl Pass<'_> {
    async fn run(&mut self, priority: Priority) -> Result<Option<Outcome>, ApiError> {
        let hub = self.hub;
        if let Some(cause) = unreadable::among_records(hub, &self.template.key) {
            return self.stand_still(&cause).await.map(Some);
        }
        let (is_federated, subject) = (hub.federated.covers(&self.template.key), self.template.subject());
        let follows_hub = is_federated && hub.skips.follows_hub(subject);
        let is_template = is_federated && hub.skips.is_template(subject);
        let (policy, activation) = self.choose_policy();
        let policy = policy.as_ref().map(|policy| &policy.value);
        self.claim(policy, &activation).await?;

        let policy = policy.filter(|_| !activation.is_dormant);
        let dependants = if is_template { dependants::of(self)? } else { Default::default() };
        let has_binding = policy.is_some() || self.bound.is_some() || !dependants.needs.is_empty();
        if !has_binding && !follows_hub {
            return Ok(None);
        }
        let clusters = hub.clusters.list(None);
        let clusters = values(&clusters);
        let was_needed = self.was_needed();
        let works = Works::read(hub, &self.template.key)?;
        let mut bound = Bound::default();
        if has_binding {
            bound = self.bind((policy, &activation), &dependants, (&clusters, &works)).await?;
        } else {
            bound.standstill = self.unreadable();
            bound.standstill.iter().for_each(|(reason, message)| self.warn(reason, message));
        }
        let is_dependency = is_template
            && (was_needed
                || !dependants.needs.is_empty()
                || self.binding().is_some_and(|own| own.spec.is_dependency_only()));
        if policy.is_none() && !follows_hub && !is_dependency {
            bound.standstill = Some(unclaimed(&activation));
        }
        let delivered = deliver::run(self, (&clusters, works), follows_hub, bound).await?;

        for site in delivered.works.sites(&clusters).iter().filter(|site| site.pods_made() > 0) {
            hub.ledger.lock().started(&self.template.key, site.cluster.name(), site.pods_made(), Instant::now());
        }

        // A failure is news at once. Good news waits, so that the members' reports make one write between them.
        if priority == Priority::Status || delivered.has_failed() {
            status::write(self, &delivered, &clusters).await?;
        } else {
            hub.queue.add_after(self.template.key.clone(), Priority::Status, status::DELAY);
        }
        delivered.retry.map_or(Ok(Some(delivered.outcome)), Err)
    }

    /// Writes nothing but status, which goes on following the copies.
    async fn stand_still(&self, cause: &str) -> Result<Outcome, ApiError> {
        let (clusters, (reason, message)) = (self.hub.clusters.list(None), unreadable::standstill(cause));
        let (clusters, works) = (values(&clusters), Works::read(self.hub, &self.template.key)?);
        self.warn(reason, &message);
        let left =
            Delivered::nothing(works, &clusters, Bound { standstill: Some((reason, message)), ..Bound::default() });
        status::write(self, &left, &clusters).await?;
        Ok(left.outcome)
    }

    pub(super) fn binding(&self) -> Option<&Binding> {
        self.bound.as_ref().map(|(_, binding)| binding)
    }

    pub(super) fn choose_policy(&self) -> (Option<Arc<Entry<PropagationPolicy>>>, Activation) {
        let (hub, subject) = (self.hub, self.template.subject());
        let is_template = hub.federated.covers(&self.template.key) && hub.skips.is_template(subject);
        let mut policies = if is_template { reaching(&hub.policies, &self.template.key) } else { Vec::new() };
        policies.retain(|policy| hub.skips.may_claim(&policy.metadata, subject));
        let holder = propagation::holder(&self.template.metadata);
        let chosen = propagation::choose(subject, holder.as_ref(), &values(&policies));
        let activation = chosen.map(|own| propagation::activation(&self.template, own, self.binding(), &hub.id));
        let entry = chosen.and_then(|own| policies.iter().find(|policy| std::ptr::eq(&policy.value, own)));
        (entry.cloned(), activation.unwrap_or_default())
    }

    /// Puts a failure where `kubectl describe` of the template shows it.
    pub(super) fn warn(&self, reason: &str, message: &str) {
        self.hub.events.warn(self.reference(), reason, message);
    }

    pub(super) fn reference(&self) -> ObjectReference {
        let key = &self.template.key;
        ObjectReference {
            api_version: Some(self.template.api_version().to_owned()),
            kind: Some(key.kind.kind.clone()),
            namespace: key.object.namespace.clone(),
            name: Some(key.object.name.clone()),
            uid: self.template.metadata.uid.clone(),
            ..ObjectReference::default()
        }
    }
}
