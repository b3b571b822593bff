//! Autoscalers, schedules and the use of quotas.

use eskadra_api::reason::AutoscalerReason;
use std::sync::Arc;

use eskadra_api::autoscaler::{Autoscaler, SCALING_LIMITED, ScaleTarget};
use eskadra_api::cron_scaler::{CronRule, CronScaler};
use eskadra_api::quantity::ResourceList;
use eskadra_api::quota::Quota;
use eskadra_api::{Condition, Conditions, GroupKind, ObjectKey, TemplateKey};
use eskadra_autoscale::Gauge;
use eskadra_plan::explain::Gravity;
use eskadra_runtime::ApiError;
use eskadra_state::{Cached, Entry, Store};
use serde_json::{Value, json};

use super::Filters;
use crate::problem::Problem;
use crate::viewer::Sight;

/// Of each kind.
const LISTED: usize = 50;

pub(super) trait Reported: Cached {
    fn conditions(&self) -> &Vec<Condition>;
    fn describe(&self, sight: Sight) -> Value;

    /// What is wrong with it, if anything is.
    fn complaint(&self) -> Option<(Gravity, String)> {
        let is_wrong = |own: &&Condition| {
            !own.is_true() && own.type_ != SCALING_LIMITED && own.reason != AutoscalerReason::ScalingDisabled
        };
        self.conditions().iter().find(is_wrong).map(|own| (Gravity::Failing, own.message.clone()))
    }
}

/// A kind's name, an object and its complaint, for each that has one.
pub(super) async fn complaints<'a, T: Reported>(
    sight: Sight<'_>,
    store: &'a Store<T>,
) -> Result<Vec<(&'a str, ObjectKey, (Gravity, String))>, ApiError> {
    let troubled = sight.list(store, |own| own.complaint().is_some()).await?;
    Ok(troubled.iter().filter_map(|own| Some((&*store.kind().kind, own.key.clone(), own.complaint()?))).collect())
}

pub(super) async fn make(sight: Sight<'_>, filters: &Filters) -> Result<Value, Problem> {
    Ok(json!({
        "autoscalers": listed(sight, &sight.live.autoscalers, filters).await?,
        "schedules": listed(sight, &sight.live.cron_scalers, filters).await?,
        "quotas": listed(sight, &sight.live.quotas, filters).await?,
    }))
}

/// Those in trouble come first.
async fn listed<T: Reported>(sight: Sight<'_>, store: &Store<T>, filters: &Filters) -> Result<Value, ApiError> {
    let (mut found, is_sought) = (sight.list(store, |_| true).await?, filters.search());
    found.retain(|own| is_sought(&TemplateKey { kind: store.kind().group_kind(), object: own.key.clone() }));
    found.sort_by_cached_key(|own| own.complaint().is_none());
    let item = |own: &Arc<Entry<T>>| {
        let mut item = own.describe(sight);
        (item["namespace"], item["name"]) = (json!(own.key.namespace), json!(own.key.name));
        item["trouble"] = json!(own.complaint().map(|(_, message)| message));
        item
    };
    Ok(
        json!({"items": Vec::from_iter(found.iter().take(LISTED).map(item)), "unlisted": found.len().saturating_sub(LISTED)}),
    )
}

/// With the ID that leads to its page, if it is a workload's.
fn target(sight: Sight, namespace: Option<&str>, target: &ScaleTarget) -> Value {
    let kind = GroupKind::from_api_version(target.api_version.as_deref().unwrap_or_default(), &target.kind);
    let key = TemplateKey { kind, object: ObjectKey::new(namespace, &target.name) };
    json!({"title": target.to_string(), "id": sight.live.workload(&key).map(|_| key.encode())})
}

impl Reported for Autoscaler {
    fn conditions(&self) -> &Vec<Condition> {
        &self.status.conditions
    }

    fn describe(&self, sight: Sight) -> Value {
        let (spec, status) = (&self.spec, &self.status);
        let metric = |own: &Gauge| json!({"name": own.to_string(), "reading": own.reading_in(&status.current_metrics), "ratio": own.ratio_in(&status.current_metrics)});
        json!({
            "target": target(sight, self.metadata.namespace.as_deref(), &spec.scale_target_ref),
            "bounds": [spec.least(), spec.max_replicas],
            "replicas": status.current_replicas,
            "isAtMost": status.conditions.of_type(SCALING_LIMITED).is_some_and(|own| own.reason == AutoscalerReason::TooManyReplicas),
            "scaledAt": status.last_scale_time,
            "metrics": Vec::from_iter(Gauge::all(spec).iter().map(metric)),
        })
    }
}

impl Reported for CronScaler {
    fn conditions(&self) -> &Vec<Condition> {
        &self.status.conditions
    }

    fn describe(&self, sight: Sight) -> Value {
        let rule = |rule: &CronRule| {
            let history = self.status.execution_histories.iter().find(|own| own.rule_name == rule.name);
            let executions =
                history.iter().flat_map(|own| own.successful_executions.iter().chain(&own.failed_executions));
            let last = executions.max_by_key(|own| own.execution_time.clone());
            json!({"rule": rule, "next": history.map(|own| &own.next_execution_time), "last": last})
        };
        let target = target(sight, self.metadata.namespace.as_deref(), &self.spec.scale_target_ref);
        json!({"target": target, "rules": Vec::from_iter(self.spec.rules.iter().map(rule))})
    }
}

impl Reported for Quota {
    fn conditions(&self) -> &Vec<Condition> {
        &self.status.conditions
    }

    fn describe(&self, _: Sight) -> Value {
        let uses = |hard: &ResourceList, used: &ResourceList| {
            let of = |(name, limit): (&String, &eskadra_api::quantity::Quantity)| {
                let share = used
                    .get(name)
                    .and_then(|own| Some(own.amount().ok()?.as_units() / limit.amount().ok()?.as_units()));
                json!({"name": name, "limit": limit, "used": used.get(name), "share": share})
            };
            Vec::from_iter(hard.iter().map(of))
        };
        let members = self
            .status
            .aggregated_status
            .iter()
            .map(|own| json!({"name": own.cluster_name, "uses": uses(&own.hard, &own.used)}));
        json!({"uses": uses(&self.spec.overall, &self.status.overall_used), "members": Vec::from_iter(members)})
    }
}
