//! What the workloads of a namespace that has a quota are charged with.

use std::collections::{BTreeSet, HashMap};

use eskadra_api::TemplateKey;
use eskadra_api::quantity::{Amount, Resources};
use eskadra_api::quota::{PODS, Quota, counted_as, pods_without};

#[derive(Default)]
pub struct Account {
    charges: HashMap<TemplateKey, Resources>,
    total: Resources,
    blocked: BTreeSet<TemplateKey>,
    /// Something has happened that may let them in.
    has_news: bool,
}

impl Account {
    pub fn total(&self) -> &Resources {
        &self.total
    }

    /// Why a template may not have this charge, if it may not. What does not grow past its `present` use is never refused.
    pub fn overdraft(
        &self,
        key: &TemplateKey,
        present: &Resources,
        charge: &Resources,
        quotas: &[&Quota],
    ) -> Option<String> {
        let held = |resource: &str| self.charges.get(key).map(|held| held.get(resource)).unwrap_or_default();
        let grows = |resource: &str| charge.get(resource) > held(resource).max(present.get(resource));
        let mut limits = quotas.iter().flat_map(|quota| quota.spec.overall.iter().map(move |limit| (quota, limit)));
        limits.find_map(|(quota, (name, limit))| {
            let (resource, limit) = (counted_as(name)?, limit.amount().ok()?);
            if grows(&pods_without(resource)) {
                return Some(format!(
                    "the FederatedResourceQuota {} has {name}, so each container needs that limit, of its own or from a LimitRange on the hub",
                    quota.name()
                ));
            }
            let after = charge.get(resource);
            (grows(resource) && self.total.get(resource).plus(after) > limit.plus(held(resource))).then(|| {
                format!(
                    "it asks for {name}={after} in all, which with the namespace's other workloads would pass the {limit} that the FederatedResourceQuota {} allows",
                    quota.name()
                )
            })
        })
    }

    /// An autoscaler's `payer` is its target. One that `is_blocked` wants more, and is woken when there may be more.
    pub fn charge(&mut self, key: &TemplateKey, payer: &TemplateKey, charge: Resources, is_blocked: bool) {
        let old = self.charges.remove(payer).unwrap_or_default();
        self.has_news |= old.names().any(|name| old.get(name) > charge.get(name));
        self.total.take(&old, 1);
        self.total.add(&charge);
        if charge.get(PODS) > Amount::default() {
            self.charges.insert(payer.clone(), charge);
        }
        if is_blocked {
            self.blocked.insert(key.clone())
        } else {
            self.blocked.remove(key)
        };
    }

    pub fn charge_of(&self, payer: &TemplateKey) -> Resources {
        self.charges.get(payer).cloned().unwrap_or_default()
    }

    /// Makes a charge at least this much.
    pub fn raise(&mut self, payer: &TemplateKey, charge: &Resources) {
        let mut raised = self.charge_of(payer);
        raised.raise_to(charge);
        self.charge(payer, payer, raised, self.blocked.contains(payer));
    }

    pub fn block(&mut self, key: &TemplateKey) {
        self.blocked.insert(key.clone());
    }

    /// For when a limit has changed.
    pub fn reconsider(&mut self) {
        self.has_news = true;
    }

    pub(super) fn woken(&mut self) -> Vec<TemplateKey> {
        if std::mem::take(&mut self.has_news) { self.blocked.iter().cloned().collect() } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn charge(replicas: i32, cpu: i32) -> Resources {
        let list = json!({"cpu": format!("{}m", replicas * cpu), "pods": replicas});
        Resources::from_list(&serde_json::from_value(list).unwrap())
    }

    fn quota(cpu: i32) -> Quota {
        let overall = json!({"requests.cpu": format!("{cpu}m"), "pods": 12});
        serde_json::from_value(json!({"metadata": {"name": "team"}, "spec": {"overall": overall}})).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn just_what_would_pass_a_limit_is_refused_and_is_woken_by_capacity(shared_needs in prop::collection::vec((0..4usize, 0..8, 1..300), 1..40)) {
            let (mut account, mut held, mut blocked) = (Account::default(), [(0, 0); 4], [false; 4]);
            let key = |number: usize| TemplateKey::decode(&format!("/K/a/{number}")).unwrap();
            for (number, replicas, cpu) in shared_needs {
                let (before, mut asked) = (held[number], held);
                asked[number] = (replicas, replicas * cpu);
                let fits = asked.iter().map(|request| request.0).sum::<i32>() <= 12 && asked.iter().map(|request| request.1).sum::<i32>() <= 1000;
                prop_assert_eq!(account.overdraft(&key(number), &Resources::default(), &charge(replicas, cpu), &[&quota(1000)]).is_none(), fits);
                (held, blocked[number]) = (if fits { asked } else { held }, !fits);
                let (pods, total) = held[number];
                account.charge(&key(number), &key(number), charge(pods, total.checked_div(pods).unwrap_or(0)), !fits);
                let has_shrunk = pods < before.0 || total < before.1;
                prop_assert_eq!(account.woken(), Vec::from_iter((0..4).filter(|index| has_shrunk && blocked[*index]).map(key)));
                // Under a limit that has been lowered to nothing, it may still shrink.
                let smaller = charge(pods / 2, total.checked_div(pods).unwrap_or(0));
                prop_assert_eq!(account.overdraft(&key(number), &Resources::default(), &smaller, &[&quota(0)]), None);
            }
        }
    }
}
