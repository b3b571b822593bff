//! How far the dependencies of a revision have got in a cluster.

use eskadra_api::TemplateKey;
use eskadra_api::cluster::Cluster;
use eskadra_api::rollout::{Revision, State};
use eskadra_api::work::{APPLIED, Work};
use eskadra_binding::configuration::{self, Configuration, Content};
use eskadra_propagation as propagation;
use eskadra_rollout::Fare;
use eskadra_runtime::records::reaching;

use super::{capture, sight};
use crate::hub::reconcile::Pass;
use crate::hub::{Hub, dependants, values};

/// Those that the hub had and still has, each with its part and any Work in the cluster. Nothing can be done about the others.
fn held<'a>(hub: &Hub, revision: &'a Revision, cluster: &str) -> Vec<(TemplateKey, &'a str, Option<Work>)> {
    let with_work = |(key, part): (&String, &'a Option<String>)| {
        let (key, part) = TemplateKey::decode(key).zip(part.as_deref())?;
        let work = dependants::work_in(hub, &key, cluster);
        (!is_deleted(hub, &key)).then_some((key, part, work))
    };
    revision.dependencies.iter().filter_map(with_work).collect()
}

pub(super) fn is_deleted(hub: &Hub, key: &TemplateKey) -> bool {
    hub.templates.shelf(&key.kind).is_some_and(|own| own.store.is_synced() && own.store.get(&key.object).is_none())
}

fn has_part(hub: &Hub, (key, part): (&TemplateKey, &str), cluster: &Cluster, work: &Work) -> bool {
    match sight::part_of(work) {
        Some(marked) => marked == part,
        None => capture::open(hub, key).is_some_and(|(template, interpreter)| {
            sight::is_from(hub, ((&template, &interpreter), part), cluster, work)
        }),
    }
}

pub(super) fn are_in(hub: &Hub, revision: &Revision, cluster: &Cluster) -> bool {
    let all = held(hub, revision, cluster.name());
    all.iter().all(|(key, part, work)| work.as_ref().is_none_or(|work| has_part(hub, (key, part), cluster, work)))
}

/// Whether one that has no Work in the cluster is about to. Many never will, as the member has its own.
fn is_coming(hub: &Hub, key: &TemplateKey, cluster: &str) -> bool {
    let is_made_there = key.kind.is_secret() && !dependants::writers_of(hub, &key.object).is_empty();
    let is_needed = hub.works.needing(key).iter().any(|work| work.cluster() == Some(cluster));
    let is_placed = match hub.binding_of(key).filter(|own| !own.deleting) {
        Some(entry) => entry.binding.parse().is_ok_and(|binding| binding.spec.uses(cluster)),
        None => capture::open(hub, key).is_some_and(|(template, _)| {
            let policies = reaching(&hub.policies, key);
            let policies = values(&policies);
            !propagation::is_deferred(&template.metadata)
                && propagation::choose(template.subject(), None, &policies).is_some()
        }),
    };
    is_placed || (is_needed && !is_made_there)
}

/// What keeps each that is not in place, as the revision has it.
pub(super) fn missing(hub: &Hub, (state, revision): (&State, &Revision), cluster: &Cluster) -> Vec<Fare> {
    let stable = state.stable.and_then(|number| state.revision(number));
    let lack = |(key, part, work): &(TemplateKey, &str, Option<Work>)| {
        // Trouble with one that has not changed, such as a member's own Secret of that name, is no news.
        let is_old = stable.and_then(|own| own.dependencies.get(&key.encode())?.as_deref()) == Some(part);
        if work.is_none() && (is_old || !is_coming(hub, key, cluster.name())) {
            return None;
        }
        let trouble = sight::held_by_another(hub, (key, part), cluster).or_else(|| {
            match work.as_ref().filter(|work| has_part(hub, (key, part), cluster, work)) {
                Some(work) => sight::undelivered(work).filter(|_| !is_old || work.current(APPLIED).is_none()),
                None => Some(Fare::Unhealthy("it has not been sent".to_owned())),
            }
        });
        let about = |cause| format!("{} {}: {cause}", key.kind.kind, key.object.name);
        trouble.map(|fare| match fare {
            Fare::Blocked(cause) => Fare::Blocked(about(cause)),
            Fare::Unhealthy(cause) => Fare::Unhealthy(about(cause)),
            other => other,
        })
    };
    held(hub, revision, cluster.name()).iter().filter_map(lack).collect()
}

/// The ConfigMaps and Secrets of a revision, as a cluster is given them.
pub(super) fn configuration_in(pass: &Pass, revision: &Revision, cluster: &str) -> Configuration {
    let entry = |(key, part): (&String, &Option<String>)| {
        let key = TemplateKey::decode(key).filter(|key| configuration::restarts(&pass.template.key.kind, &key.kind))?;
        let content = match dependants::work_in(pass.hub, &key, cluster) {
            Some(work) => Content::of(&work, &pass.hub.id),
            None if part.is_none() => Content::Absent,
            None => Content::Unsent,
        };
        Some((format!("{}/{}", key.kind.kind, key.object.name), content))
    };
    revision.dependencies.iter().filter_map(entry).collect()
}
