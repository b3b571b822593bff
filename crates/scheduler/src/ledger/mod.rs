//! What decisions share: capacity that is reserved but not yet in use, where groups of workloads run, what counts against
//! quotas, and who waits for what.
//! Decisions go through it one at a time. It holds nothing that cannot be rebuilt from the bindings.

mod account;
mod groups;
mod needs;
mod reservations;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use eskadra_api::binding::{Binding, BindingSpec, Mobility, Scheduling, TargetCluster};
use eskadra_api::cluster::Cluster;
use eskadra_api::confinement::Forbidden;
use eskadra_api::digest::fnv1a;
use eskadra_api::quantity::Resources;
use eskadra_api::{TemplateKey, Time};

pub use self::account::Account;
use self::groups::{GroupKey, Groups};
use self::needs::{Needs, SharedNeeds};
use self::reservations::{LONGEST_RESERVATION, Reservations};
use crate::{Decision, Member, Peers, Request, Run, Scheduled, decide, schedule};

/// How far a workload may move, and where.
#[derive(Clone, Copy)]
pub struct Constraints<'a> {
    pub mobility: Mobility,
    pub clusters: &'a [&'a Cluster],
    pub barred: &'a BTreeSet<String>,
    pub forbidden: &'a Forbidden,
}

#[derive(Default)]
pub struct Ledger {
    entries: HashMap<TemplateKey, Entry>,
    reservations: HashMap<String, Reservations>,
    groups: Groups,
    /// Those that lack capacity, by priority, with what each cluster had for them.
    short: BTreeMap<(i32, TemplateKey), Vec<(String, u32)>>,
    shared_needs: SharedNeeds,
    /// Of the namespaces that have a quota.
    accounts: HashMap<String, Account>,
    woken: Vec<TemplateKey>,
}

struct Entry {
    needs: Arc<Needs>,
    /// Every cluster that it goes to, with the replicas or sets that it has there.
    shares: Vec<(String, u32)>,
    groups: Vec<GroupKey>,
    priority: i32,
    interest: Interest,
}

/// What a change in a cluster that a template does not use could mean for it.
#[derive(Clone, Copy, PartialEq)]
enum Interest {
    Settled,
    /// It goes to every cluster that fits.
    Open,
    Waiting,
}

fn shares_of(binding: &Binding) -> Vec<(String, u32)> {
    let spec = &binding.spec;
    let placed = spec.clusters.iter().map(|target| {
        (&target.name, if spec.components.is_empty() { target.share().max(0).unsigned_abs() } else { 1 })
    });
    let required = spec.required_by.iter().flat_map(|dependant| &dependant.clusters).map(|target| (&target.name, 0));
    BTreeMap::from_iter(required.chain(placed)).into_iter().map(|(name, share)| (name.clone(), share)).collect()
}

impl Ledger {
    /// For a new leader. Of a binding that was scheduled lately, the replicas that no member has reported get a reservation.
    pub fn restore(&mut self, key: &TemplateKey, binding: &Binding, (now, wall): (Instant, &Time)) {
        self.record(key, binding, Interest::Settled, now);
        let scheduled_at = binding.status.last_scheduled_time.as_ref().or(binding.metadata.creation_timestamp.as_ref());
        let is_recent = binding.status.scheduler_observed_generation != binding.metadata.generation
            || scheduled_at.is_some_and(|at| wall.0.duration_since(at.0).unsigned_abs() < LONGEST_RESERVATION);
        for (cluster, share) in shares_of(binding) {
            let report = binding.status.report_of(&cluster);
            let running = report
                .and_then(|reported| reported.status.as_ref()?["replicas"].as_u64()?.try_into().ok())
                .unwrap_or(0);
            self.reservations.entry(cluster).or_default().release(key, if is_recent { running } else { share });
        }
    }

    /// Takes in a binding whose clusters are not being decided.
    pub fn note(&mut self, key: &TemplateKey, binding: &Binding, now: Instant) {
        self.record(key, binding, Interest::Settled, now);
    }

    /// Schedules a binding, and reserves capacity for it. If it is then not written, its next reconcile gives that back.
    pub fn schedule(
        &mut self,
        key: &TemplateKey,
        binding: &mut Binding,
        constraints: Constraints,
        (now, wall): (Instant, &Time),
    ) -> Scheduled {
        self.record(key, binding, Interest::Settled, now);
        let mut scheduled = self.try_out(key, binding, constraints, (now, wall));

        // An autoscaled workload wants a replica in every cluster that fits.
        let is_divided = binding.spec.is_divided() && !binding.is_autoscaled();
        let interest = match scheduled.scheduling {
            Scheduling::NotRun => Interest::Settled,
            Scheduling::Placed { .. } if scheduled.short.is_empty() => {
                if is_divided {
                    Interest::Settled
                } else {
                    Interest::Open
                }
            }
            _ => Interest::Waiting,
        };
        let priority = self.record(key, binding, interest, now);
        if !scheduled.short.is_empty() {
            self.short.insert((priority, key.clone()), std::mem::take(&mut scheduled.short));
        }
        scheduled
    }

    /// Schedules a variant of a binding that the ledger knows, and reserves nothing for it.
    pub fn try_out(
        &mut self,
        key: &TemplateKey,
        binding: &mut Binding,
        constraints: Constraints,
        (now, wall): (Instant, &Time),
    ) -> Scheduled {
        self.follow(constraints.clusters, now);
        let peers = self.peers(key, &binding.spec, constraints);
        schedule(binding, constraints.mobility, &self.members(constraints.clusters), &peers, wall)
    }

    /// The shares that a binding which is about to be scheduled would get under a UID that breaks ties the other way.
    pub fn under_another_uid(
        &mut self,
        key: &TemplateKey,
        binding: &Binding,
        constraints: Constraints,
        now: (Instant, &Time),
    ) -> Vec<TargetCluster> {
        self.note(key, binding, now.0);
        // Only the parity of its hash counts.
        let (mut other, parity) =
            (binding.clone(), fnv1a(binding.spec.resource.uid.as_deref().unwrap_or_default()) % 2);
        other.spec.resource.uid = ["a", "b"].into_iter().find(|uid| fnv1a(uid) % 2 != parity).map(str::to_owned);
        self.try_out(key, &mut other, constraints, now);
        other.spec.clusters
    }

    /// Shows `read` what a run would decide for a binding that the ledger knows, with every verdict.
    pub fn reconsider<R>(
        &mut self,
        (key, binding): (&TemplateKey, &Binding),
        (run, constraints): (Run, Constraints),
        now: Instant,
        read: impl FnOnce(Decision) -> R,
    ) -> R {
        self.follow(constraints.clusters, now);
        let peers = self.peers(key, &binding.spec, constraints);
        let full = binding.last_decision().shunned.into_keys().filter(|_| run != Run::Fresh).collect();
        let (group, is_autoscaled) = (binding.affinity_name(), binding.is_autoscaled());
        let other_versions = &binding.other_versions();
        let request = Request {
            spec: &binding.spec,
            other_versions,
            run,
            group: group.as_deref(),
            peers: &peers,
            full: &full,
            is_autoscaled,
        };
        read(decide(&request, &self.members(constraints.clusters)))
    }

    fn members<'a>(&'a self, clusters: &[&'a Cluster]) -> Vec<Member<'a>> {
        let member =
            |cluster: &&'a Cluster| Some(Member { cluster, offer: self.reservations.get(cluster.name())?.offer()? });
        clusters.iter().filter_map(member).collect()
    }

    /// A namespace's account. One that is not open yet starts with `charges`.
    pub fn account(
        &mut self,
        namespace: &str,
        charges: impl FnOnce() -> Vec<(TemplateKey, Resources)>,
    ) -> &mut Account {
        self.accounts.entry(namespace.to_owned()).or_insert_with(|| {
            let mut account = Account::default();
            charges().into_iter().for_each(|(key, charge)| account.charge(&key, &key, charge, false));
            account
        })
    }

    /// For a namespace that has no quota.
    pub fn close_account(&mut self, namespace: &str) {
        if let Some(mut account) = self.accounts.remove(namespace) {
            account.reconsider();
            self.woken.append(&mut account.woken());
        }
    }

    pub fn forget(&mut self, key: &TemplateKey) {
        if let Some(old) = self.remove(key) {
            old.shares.iter().for_each(|(cluster, share)| {
                self.reservations.entry(cluster.clone()).or_default().release(key, *share)
            });
            self.wake_peers(key, &old.groups);
        }
    }

    /// Says how many pods a cluster has made for a template. Its next summary will count them.
    pub fn started(&mut self, key: &TemplateKey, cluster: &str, pods: u32, now: Instant) {
        let share = self.entries.get(key).and_then(|entry| entry.shares.iter().find(|(name, _)| name == cluster));
        if let Some((reserved, (_, share))) = self.reservations.get_mut(cluster).zip(share) {
            reserved.started(key, share.saturating_sub(pods), now);
        }
    }

    /// Ends the reservations that have served, and returns the templates that should be scheduled again. Of those
    /// that wait for capacity, only the highest priority is woken; the others follow at later calls if any is left.
    pub fn sweep(&mut self, clusters: &[&Cluster], report_period: Duration, now: Instant) -> Vec<TemplateKey> {
        let present = BTreeSet::from_iter(clusters.iter().map(|cluster| cluster.name()));
        self.reservations
            .retain(|name, reserved| reserved.expire(report_period, now) || present.contains(name.as_str()));
        self.follow(clusters, now);
        self.shared_needs.tidy();
        self.woken.extend(self.accounts.values_mut().flat_map(Account::woken));

        let has_more = |key: &TemplateKey, seen: &[(String, u32)]| {
            let fits = |name: &String| {
                Some(
                    self.reservations
                        .get(name)?
                        .offer()?
                        .fits_in(key.object.namespace(), &self.entries.get(key)?.needs.demand),
                )
            };
            seen.iter().any(|(name, free)| fits(name) > Some(*free))
        };
        let mut ready = self
            .short
            .iter()
            .rev()
            .filter(|((_, key), seen)| has_more(key, seen))
            .map(|(waiter, _)| waiter.clone())
            .peekable();
        let highest = ready.peek().map(|(priority, _)| *priority);
        for waiter in Vec::from_iter(ready.take_while(|(priority, _)| Some(*priority) == highest)).into_iter().rev() {
            self.short.remove(&waiter);
            self.woken.push(waiter.1);
        }
        std::mem::take(&mut self.woken)
    }

    /// The templates that a cluster's arrival, departure or change concerns, free capacity aside.
    pub fn concerned_by(&self, old: Option<&Cluster>, new: Option<&Cluster>) -> Vec<TemplateKey> {
        let Some(name) = old.or(new).map(Cluster::name) else { return Vec::new() };
        fn identity(cluster: &Cluster) -> impl PartialEq {
            (cluster.metadata.generation, &cluster.metadata.labels, cluster.metadata.deletion_timestamp.is_some())
        }
        let is_redefined = old.map(identity) != new.map(identity);
        let concerns_users =
            is_redefined || old.map(|cluster| cluster.status.ready()) != new.map(|cluster| cluster.status.ready());
        let mut verdicts = HashMap::new();
        let mut concerns = |entry: &Entry| {
            if entry.shares.iter().any(|(cluster, _)| cluster == name) {
                return concerns_users;
            }
            entry.interest != Interest::Settled && {
                let [before, after] = *verdicts.entry(Arc::as_ptr(&entry.needs)).or_insert_with(|| {
                    [old, new].map(|version| version.is_some_and(|cluster| entry.needs.admits(cluster)))
                });
                // One that waits names every cluster in its status, and a label can change how a spread is met.
                (after && (!before || is_redefined))
                    || (entry.interest == Interest::Waiting && (before != after || is_redefined))
            }
        };
        self.entries.iter().filter(|(_, entry)| concerns(entry)).map(|(key, _)| key.clone()).collect()
    }

    fn follow(&mut self, clusters: &[&Cluster], now: Instant) {
        for cluster in clusters {
            match self.reservations.get_mut(cluster.name()) {
                Some(reserved) => reserved.follow(cluster, now),
                None => self.reservations.entry(cluster.name().to_owned()).or_default().follow(cluster, now),
            }
        }
    }

    fn peers(&self, key: &TemplateKey, spec: &BindingSpec, constraints: Constraints) -> Peers {
        let peers = self.entries.get(key).map(|entry| self.groups.peers(entry, spec)).unwrap_or_default();
        Peers { barred: constraints.barred.clone(), forbidden: constraints.forbidden.clone(), ..peers }
    }

    /// Reserves capacity for what has grown since the binding was last seen. Returns its priority.
    fn record(&mut self, key: &TemplateKey, binding: &Binding, interest: Interest, now: Instant) -> i32 {
        let old = self.remove(key);
        let entry = Entry {
            needs: self.shared_needs.of(binding, old.as_ref().map(|old| &old.needs)),
            shares: shares_of(binding),
            groups: GroupKey::all(key, &binding.spec),
            priority: binding.spec.schedule_priority.as_ref().map_or(0, |priority| priority.priority),
            interest,
        };
        let (old_shares, old_groups) = old.map(|old| (old.shares, old.groups)).unwrap_or_default();
        if old_shares != entry.shares {
            let mut changes = BTreeMap::<&String, (u32, u32)>::new();
            old_shares.iter().for_each(|(cluster, share)| changes.entry(cluster).or_default().0 = *share);
            entry.shares.iter().for_each(|(cluster, share)| changes.entry(cluster).or_default().1 = *share);
            for (cluster, (before, after)) in changes {
                let reserved = self.reservations.entry(cluster.clone()).or_default();
                if after > before {
                    reserved.reserve(key, &entry.needs, after - before, now)
                } else {
                    reserved.release(key, before - after)
                }
            }
        }
        if old_shares != entry.shares || old_groups != entry.groups {
            self.wake_peers(key, &old_groups);
        }
        self.groups.join(key, &entry);
        let priority = entry.priority;
        self.entries.insert(key.clone(), entry);
        priority
    }

    /// Takes an entry out of everything but the stocks.
    fn remove(&mut self, key: &TemplateKey) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        if !self.short.is_empty() {
            self.short.remove(&(entry.priority, key.clone()));
        }
        self.groups.leave(key, &entry);
        Some(entry)
    }

    fn wake_peers(&mut self, key: &TemplateKey, groups: &[GroupKey]) {
        for group_key in groups {
            let members = self.groups.members(group_key);
            let may_gain = |entry: &Entry| entry.interest != Interest::Settled;
            self.woken.extend(
                members.filter(|member| *member != key && self.entries.get(*member).is_some_and(may_gain)).cloned(),
            );
        }
    }
}
