//! CronFederatedHPAs.

use std::sync::Arc;
use std::time::Duration;

use eskadra_api::cron_scaler::{CronScaler, CronStatus};
use eskadra_api::policy::READY;
use eskadra_api::reason::CronReason;
use eskadra_api::{Condition, Conditions, ObjectKey, kinds};
use eskadra_runtime::{ApiError, Priority, Queue};
use eskadra_state::{Entry, SIDE_CONCURRENCY, State, Store, queue_changes};
use serde_json::{Value, json};

use super::target::{lasting, locate, read_scale};
use crate::cron::{self, Due, Setting};

/// The wall clock can be set, and a target can come or go.
const RECHECK: Duration = Duration::from_secs(60);
const IMPATIENT: Duration = Duration::from_secs(5);

pub(super) async fn run(state: &Arc<State>) {
    let (store, queue) = (Store::on(&state.backend, &kinds::CRON_SCALER), Queue::new("cron_scaler"));
    let _watch = store.sync().await;
    let _subscription = queue_changes(&store, &queue, |_| true);
    queue.clone().run(SIDE_CONCURRENCY, |key, _| reconcile(state.clone(), store.clone(), queue.clone(), key)).await;
}

/// The target is set before the firing is recorded, so a crash between the two sets it again and loses nothing.
async fn reconcile(
    state: Arc<State>,
    store: Arc<Store<CronScaler>>,
    queue: Arc<Queue<ObjectKey>>,
    key: ObjectKey,
) -> Result<(), ApiError> {
    let Some(entry) = store.get(&key).filter(|scaler| !scaler.deleting) else { return Ok(()) };
    let now = state.clock.now();
    let due = Due::at(&entry, &now);
    let refusal = set(&state, &entry, due.setting()).await?.err();
    let flaws = cron::flaws(&entry.spec);
    let ready = match &refusal {
        _ if !flaws.is_empty() => Condition::new(READY, false, CronReason::InvalidRule, &flaws.join("; ")),
        Some(cause) => Condition::new(READY, false, CronReason::TargetUnusable, cause),
        None => Condition::new(READY, true, CronReason::Scheduled, "every rule is in force"),
    };
    let (mut conditions, execution_histories) = (entry.status.conditions.clone(), due.histories(refusal.as_deref()));
    conditions.set(ready.at(entry.generation), &now);

    let firings = execution_histories.iter().filter_map(|history| history.next_execution_time.as_ref());
    let waits = firings.map(|at| at.0.duration_since(state.clock.timestamp()).try_into().unwrap_or_default());
    queue.add_after(
        key,
        Priority::Change,
        waits.fold(if refusal.is_some() { IMPATIENT } else { RECHECK }, Duration::min),
    );
    let status = CronStatus { observed_generation: entry.generation, conditions, execution_histories };
    if status != entry.status {
        store.write_status(&entry, &status).await?;
    }
    Ok(())
}

/// With no setting, this only looks for the target. The inner error is one that no retry would mend.
async fn set(
    state: &State,
    scaler: &Entry<CronScaler>,
    setting: Option<Setting>,
) -> Result<Result<(), String>, ApiError> {
    let target = &scaler.spec.scale_target_ref;
    let (api, key) = match locate(state, &scaler.key, target)? {
        Ok(found) => found,
        Err(cause) => return Ok(Err(cause)),
    };
    let Setting { replicas, least, most } = setting.unwrap_or_default();
    if !scaler.spec.moves_bounds() {
        return match (read_scale(&api, &key).await?, replicas) {
            (Ok(scale), Some(count)) if count != scale.replicas => {
                lasting(api.set_scale(&key.object, &scale, count).await)
            }
            (found, _) => Ok(found.map(drop)),
        };
    }
    let found =
        lasting(api.get(&key.object).await)?.and_then(|found| found.ok_or_else(|| format!("the hub has no {target}")));
    if found.is_err() || setting.is_none() {
        return Ok(found.map(drop));
    }
    let bounds =
        [("minReplicas", least), ("maxReplicas", most)].into_iter().filter_map(|(name, count)| Some((name, count?)));
    lasting(api.merge_patch(&key.object, &json!({"spec": Value::from_iter(bounds)})).await.map(drop))
}
