//! What a member's own ResourceQuotas leave to each namespace.

use std::collections::BTreeMap;
use std::sync::Arc;

use eskadra_api::ApiKind;
use eskadra_api::capacity::{MAX_QUOTAS, QuotaLeft};
use eskadra_api::quantity::{Amount, Resources};
use eskadra_api::quota::counted_as;
use eskadra_runtime::RawObject;
use eskadra_state::{Cached, Entry};
use serde_json::Value;

use super::records::field;

pub(super) static KIND: ApiKind = ApiKind::namespaced("", "v1", "ResourceQuota", "resourcequotas");

/// By the request that it bounds. A pod's limit is no less than its request, so a quota of limits bounds that too.
pub(super) struct Quota(Vec<(String, Amount)>);

impl Cached for Quota {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        let quota: Value = object.parse_unmanaged()?;
        let mut left = Resources::from_list(&field(&quota["status"]["hard"])?);
        left.take(&Resources::from_list(&field(&quota["status"]["used"])?), 1);
        // One with scopes is for some pods only.
        let is_for_all = quota["spec"]["scopes"].is_null() && quota["spec"]["scopeSelector"].is_null();
        let bound = |name: &str| Some((counted_as(name)?.trim_start_matches("limits.").to_owned(), left.get(name)));
        Ok(Self(left.names().filter(|_| is_for_all).filter_map(bound).collect()))
    }
}

pub(super) fn left_by(quotas: &[Arc<Entry<Quota>>]) -> Vec<QuotaLeft> {
    let mut by_namespace = BTreeMap::<&str, BTreeMap<&String, Amount>>::new();
    for quota in quotas {
        for (name, left) in &quota.0 {
            let least =
                by_namespace.entry(quota.key.namespace().unwrap_or_default()).or_default().entry(name).or_insert(*left);
            *least = (*least).min(*left);
        }
    }
    let listed = by_namespace.into_iter().take(MAX_QUOTAS).map(|(namespace, free)| QuotaLeft {
        namespace: namespace.to_owned(),
        free: free.into_iter().map(|(name, left)| (name.clone(), left.into())).collect(),
    });
    listed.collect()
}
