//! One metric of a FederatedHPA, whichever of the API's fields it is written in.

use eskadra_api::autoscaler::{
    AutoscalerSpec, Metric, MetricName, MetricReading, MetricStatus, MetricTarget, MetricType, MetricValue, TargetType,
};
use eskadra_api::metrics_report::Source;
use eskadra_api::quantity::{Amount, Quantity};

#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// In per cent of the requests.
    Utilization(f64),
    /// In thousandths, for each pod.
    Average(f64),
}

pub struct Gauge {
    pub(crate) type_: MetricType,
    pub(crate) source: Source,
    custom: Option<MetricName>,
    /// Or why it cannot be used.
    pub(crate) goal: Result<Goal, String>,
}

/// What agents are asked for: each metric that can be used, in order.
pub fn sources(spec: &AutoscalerSpec) -> Vec<Source> {
    Gauge::all(spec).into_iter().filter(|gauge| gauge.goal.is_ok()).map(|gauge| gauge.source).collect()
}

fn thousandths(quantity: Option<&Quantity>) -> Option<f64> {
    Some(quantity?.amount().ok()?.thousandths() as f64)
}

impl Gauge {
    pub fn all(spec: &AutoscalerSpec) -> Vec<Self> {
        spec.metrics_or_default().into_iter().map(Self::of).collect()
    }

    fn of(Metric { type_, resource, container_resource, pods, object, external }: Metric) -> Self {
        let named = pods
            .or(external)
            .map(|source| (source.metric, source.target))
            .or(object.map(|source| (source.metric, source.target)));
        let (name, container, target) = match (resource, container_resource, &named) {
            (Some(source), ..) => (source.name, None, source.target),
            (_, Some(source), _) => (source.name, Some(source.container), source.target),
            (.., Some((metric, target))) => (metric.name.clone(), None, target.clone()),
            _ => (String::new(), None, MetricTarget::default()),
        };
        let custom = named.map(|(metric, _)| metric);
        let series =
            custom.as_ref().map(|metric| metric.selector.as_ref().map(ToString::to_string).unwrap_or_default());
        let goal = match (type_, target.type_) {
            (MetricType::Object | MetricType::External, _) => Err(format!("{type_:?} metrics are not supported")),
            (MetricType::Resource | MetricType::ContainerResource, TargetType::Utilization) => {
                Ok(Goal::Utilization(target.average_utilization.unwrap_or(1).max(1).into()))
            }
            (_, TargetType::AverageValue) => thousandths(target.average_value.as_ref())
                .filter(|amount| *amount > 0.0)
                .map(Goal::Average)
                .ok_or_else(|| "target.averageValue must be a quantity above 0".to_owned()),
            (_, other) => Err(format!("a {type_:?} metric cannot have a target of the type {other:?}")),
        };
        Self { type_, source: Source { name, container, series }, custom, goal }
    }

    pub(crate) fn status(&self, current: MetricValue) -> MetricStatus {
        let name = self.custom.is_none().then(|| self.source.name.clone());
        let reading =
            MetricReading { name, container: self.source.container.clone(), metric: self.custom.clone(), current };
        let only = |type_| (self.type_ == type_).then(|| reading.clone());
        MetricStatus {
            type_: self.type_,
            resource: only(MetricType::Resource),
            container_resource: only(MetricType::ContainerResource),
            pods: only(MetricType::Pods),
        }
    }

    fn value_in<'a>(&self, statuses: &'a [MetricStatus]) -> Option<&'a MetricValue> {
        statuses.iter().find_map(|status| {
            let value =
                &[&status.resource, &status.container_resource, &status.pods].into_iter().flatten().next()?.current;
            let is_alike = value.average_utilization.is_some() == matches!(self.goal, Ok(Goal::Utilization(_)));
            (is_alike && self.status(value.clone()) == *status).then_some(value)
        })
    }

    /// What a status says of it, as a multiple of its target.
    pub fn ratio_in(&self, statuses: &[MetricStatus]) -> Option<f64> {
        let value = self.value_in(statuses)?;
        match *self.goal.as_ref().ok()? {
            Goal::Utilization(target) => Some(f64::from(value.average_utilization?) / target),
            Goal::Average(target) => Some(thousandths(value.average_value.as_ref())? / target),
        }
    }

    /// What a status says of it, and its target, for people.
    pub fn reading_in(&self, statuses: &[MetricStatus]) -> String {
        let value = self.value_in(statuses);
        let (seen, target) = match &self.goal {
            Ok(Goal::Utilization(target)) => (
                value.and_then(|current| current.average_utilization).map(|percent| format!("{percent}%")),
                format!("{target}%"),
            ),
            Ok(Goal::Average(target)) => (
                value
                    .and_then(|current| current.average_value.as_ref()?.amount().ok())
                    .map(|amount| amount.to_string()),
                Amount::from_thousandths(*target as i128).to_string(),
            ),
            Err(cause) => return cause.clone(),
        };
        format!("{}, target {target}", seen.as_deref().unwrap_or("not known"))
    }
}

impl std::fmt::Display for Gauge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.source.name)?;
        self.source.container.as_ref().map_or(Ok(()), |container| write!(f, " of the container {container}"))
    }
}
