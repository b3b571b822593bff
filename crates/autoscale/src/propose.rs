//! The replicas that one metric asks for: the arithmetic of `autoscaling/v2`, on sums in place of single pods.

use std::ops::RangeInclusive;

use eskadra_api::autoscaler::MetricValue;
use eskadra_api::metrics_report::Tally;
use eskadra_api::quantity::Amount;

use crate::Sight;
use crate::gauge::Aim;

pub(crate) struct Proposal {
    pub replicas: i32,
    pub value: MetricValue,
    /// The members whose pods could not be measured, with why.
    pub gaps: Vec<String>,
}

/// The pods of all members.
#[derive(Default)]
struct Pool {
    ready: Tally,
    missing: Tally,
    unready: Tally,
    gaps: Vec<String>,
    /// The members that are down. Their load has gone to the others, so their replicas dilute nothing.
    lost_members: i32,
    lost_replicas: i32,
}

impl Pool {
    fn of(sight: &Sight, place: usize, aim: Aim) -> Result<Self, String> {
        let (mut pool, mut unseen) = (Self::default(), 0i32);
        for member in sight.members {
            let reading = member.readings.and_then(|all| all.get(place).ok_or("its report is incomplete"));
            let reading = reading.and_then(|own| match &own.failure {
                Some(cause) => Err(cause.as_str()),
                None if own.ready.pods == 0 && own.missing.pods > 0 => Err("none of its pods has a recent value"),
                None => Ok(own),
            });
            match reading {
                Ok(own) => {
                    if let Some(container) = own.unrequested.as_ref().filter(|_| matches!(aim, Aim::Utilization(_))) {
                        return Err(format!("the container {container} has no request for it"));
                    }
                    if own.ready.pods == 0 && member.share > 0 {
                        pool.gaps.push(format!("{}: none of its pods is ready", member.name));
                    }
                    pool.ready.add(own.ready);
                    pool.missing.add(own.missing);
                    pool.unready.add(own.unready);
                }
                Err(_) if member.share == 0 => {}
                Err(cause) => {
                    let replicas = if member.is_down { &mut pool.lost_replicas } else { &mut unseen };
                    *replicas = replicas.saturating_add(member.share);
                    pool.lost_members += i32::from(member.is_down);
                    pool.gaps.push(format!("{}: {cause}", member.name));
                }
            }
        }
        if pool.ready.pods <= 0 {
            return Err(if pool.gaps.is_empty() { "no pod is ready yet".to_owned() } else { pool.gaps.join("; ") });
        }
        let request = pool.ready.requests / i64::from(pool.ready.pods);
        let alike = |pods: i32| Tally { pods, usage: 0, requests: request.saturating_mul(pods.into()) };
        pool.missing.add(alike(unseen));
        // Replicas that no report knows of yet are as good as Pending, or a scale-up would be made twice.
        let known = [pool.missing.pods, pool.unready.pods, pool.lost_replicas]
            .into_iter()
            .fold(pool.ready.pods, i32::saturating_add);
        pool.unready.add(alike(sight.replicas.saturating_mul(sight.copies).saturating_sub(known).max(0)));
        Ok(pool)
    }
}

/// In whole per cent or whole thousandths, as Kubernetes has it, and then as a multiple of the target.
fn measure(Tally { pods, usage, requests }: Tally, aim: Aim) -> (f64, f64) {
    let (value, target) = match aim {
        Aim::Utilization(target) => (usage as f64 * 100.0 / requests as f64, target),
        Aim::Average(target) => (usage as f64 / f64::from(pods), target),
    };
    (value.floor(), value.floor() / target)
}

/// `place` is that of the metric in each member's readings. A ratio within `calm` calls for nothing.
pub(crate) fn propose(sight: &Sight, place: usize, aim: Aim, calm: &RangeInclusive<f64>) -> Result<Proposal, String> {
    let Pool { ready, mut missing, unready, gaps, lost_members, lost_replicas } = Pool::of(sight, place, aim)?;
    let (value, ratio) = measure(ready, aim);
    if !ratio.is_finite() {
        return Err("its pods request none of it".to_owned());
    }
    // Pods without a value are taken to have the one that speaks against a change.
    let mut all = ready;
    if ratio > 1.0 {
        all.add(unready);
    } else {
        missing.usage = match aim {
            Aim::Utilization(target) => missing.requests as f64 * target.max(100.0) / 100.0,
            Aim::Average(target) => f64::from(missing.pods) * target,
        } as i64;
    }
    all.add(missing);
    let cautious = measure(all, aim).1;
    let wanted = match sight.copies {
        // Members shrink alike, so pods that one of them cannot start are not the ones that would go.
        _ if ratio <= 1.0 && unready.pods > 0 && sight.members.len() > 1 => cautious * f64::from(sight.replicas),
        ..=1 => cautious * f64::from(all.pods) + f64::from(lost_replicas),
        copies => cautious * f64::from(all.pods) / f64::from((copies - lost_members).max(1)),
    };
    let wanted = wanted.ceil() as i32;
    let replicas = match () {
        () if calm.contains(&cautious) || (ratio > 1.0) != (cautious > 1.0) => sight.replicas,
        () if ratio > 1.0 => wanted.max(sight.replicas),
        () => wanted.min(sight.replicas),
    };
    let average = Amount::from_thousandths((ready.usage / i64::from(ready.pods)).into());
    let average_utilization = matches!(aim, Aim::Utilization(_)).then_some(value as i32);
    Ok(Proposal { replicas, value: MetricValue { average_utilization, average_value: Some(average.into()) }, gaps })
}
