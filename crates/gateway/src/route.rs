//! The gateway's paths.

use eskadra_api::names;

const KARMADA: &str = "/apis/cluster.karmada.io/v1alpha1/clusters/";
const OWN: &str = "/apis/eskadra.dev/v1alpha1/clusters/";
const MEMBERS: &str = "/apis/eskadra.dev/v1alpha1/members/";
const SEARCH_CACHE: &str = "/apis/search.karmada.io/v1alpha1/search/cache";
pub(crate) const SEARCH_PROXY: &str = "/apis/search.karmada.io/v1alpha1/proxying/karmada/proxy";
pub(crate) const HEALTH: &str = "/healthz";

/// Each `path` is that of a member's API.
#[derive(Debug, PartialEq)]
pub(crate) enum Route<'a> {
    Proxy {
        member: &'a str,
        path: &'a str,
    },
    Workloads {
        member: &'a str,
        path: &'a str,
    },
    /// The names of all members, for whoever may read this namespace's pods.
    Members {
        namespace: &'a str,
    },
    /// `by_name_lists` if an object's name gives a list, with one item for each member that has it.
    Search {
        path: &'a str,
        by_name_lists: bool,
    },
    /// For an agent.
    Tunnel {
        member: &'a str,
    },
    /// For another replica, which lacks this member's tunnel.
    Peer {
        member: &'a str,
    },
}

impl<'a> Route<'a> {
    pub(crate) fn of(path: &'a str) -> Option<Self> {
        let within = |prefix: &str| path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('/'));
        if let Some(rest) = within(SEARCH_CACHE).or(within(SEARCH_PROXY)) {
            return Some(Self::Search { path: rest, by_name_lists: path.starts_with(SEARCH_CACHE) });
        }
        if let Some(namespace) = path.strip_prefix(MEMBERS) {
            return names::is_label(namespace).then_some(Self::Members { namespace });
        }
        let (member, rest) = path.strip_prefix(KARMADA).or(path.strip_prefix(OWN))?.split_once('/')?;
        let (part, inner) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        match (path.starts_with(KARMADA), part, inner) {
            _ if !names::is_cluster_name(member) => None,
            (true, "proxy", path) => Some(Self::Proxy { member, path: if path.is_empty() { "/" } else { path } }),
            (false, "workloads", path) => Some(Self::Workloads { member, path }),
            (false, "tunnel", "") => Some(Self::Tunnel { member }),
            (false, "peer", "") => Some(Self::Peer { member }),
            _ => None,
        }
    }
}

pub(crate) fn proxy(member: &str) -> String {
    format!("{KARMADA}{member}/proxy")
}

/// `part` is `workloads`, `tunnel` or `peer`.
pub(crate) fn own(member: &str, part: &str) -> String {
    format!("{OWN}{member}/{part}")
}

pub(crate) fn members(namespace: &str) -> String {
    format!("{MEMBERS}{namespace}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_is_read_as_it_is_built_and_no_near_miss_is() {
        assert_eq!(Route::of(&(proxy("a") + "/api/v1")), Some(Route::Proxy { member: "a", path: "/api/v1" }));
        assert_eq!(Route::of(&own("a", "tunnel")), Some(Route::Tunnel { member: "a" }));
        for path in [proxy("*"), proxy("a") + "x", own("a", "proxy"), own("a", "tunnel/b"), format!("{SEARCH_PROXY}x")]
        {
            assert_eq!(Route::of(&path), None, "{path}");
        }
    }
}
