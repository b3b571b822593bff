//! Which version of a kind the hub reads, and which a member is sent.

use crate::GroupKind;
use crate::cluster::Cluster;

/// How an object gets from one version of its kind to another.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Conversion {
    /// By a webhook, or by code in the API server. Fields may differ, and nothing is lost on the way.
    #[default]
    ByServer,
    /// Only `apiVersion` differs. Each version drops the fields that its schema lacks, so only the `storage` version is
    /// sure to show all that is stored.
    None { storage: String },
}

impl GroupKind {
    /// Whether its versions come and go. That is so in every group with a domain, which every custom kind has. The
    /// oldest groups serve the same versions everywhere.
    pub fn has_changing_versions(&self) -> bool {
        self.group.contains('.')
    }
}

impl Conversion {
    /// The `apiVersion` at which to read templates. `served` has the preferred one first, and `scripted` are those
    /// that scripts name. Where fields differ, scripts and overrides were written for the one that is `in_use`.
    pub fn version_to_read<'a>(
        &self,
        served: &'a [String],
        scripted: &[String],
        in_use: Option<&str>,
    ) -> Option<&'a String> {
        let find =
            |version: Option<&str>| served.iter().find(|served_version| Some(served_version.as_str()) == version);
        let chosen = match self {
            Self::None { storage } => find(Some(storage)),
            Self::ByServer => served.iter().find(|version| scripted.contains(version)).or(find(in_use)),
        };
        chosen.or(served.first())
    }

    /// The `apiVersion` to send of a template that was `read` at one of the hub's `served` ones. `sent` is what the
    /// member has had so far, which also stands while it serves none.
    pub fn version_to_send<'a>(
        &self,
        cluster: &'a Cluster,
        kind: &str,
        read: &'a str,
        served: &'a [String],
        sent: Option<&'a str>,
    ) -> &'a str {
        let sent = sent.filter(|sent| *self != Self::ByServer || served.iter().any(|version| version == sent));
        let mut possible = std::iter::once(read).chain(sent).chain(served.iter().map(String::as_str));
        // A member that has moved on to a version unknown to the hub refuses the fields that it has dropped.
        let members_own = || sent.filter(|_| *self != Self::ByServer).and(cluster.status.any_version_of(read, kind));
        possible.find(|version| cluster.status.serves(version, kind)).or_else(members_own).or(sent).unwrap_or(read)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn versions(names: &[&str]) -> Vec<String> {
        names.iter().map(|name| (*name).to_owned()).collect()
    }

    #[test]
    fn a_new_version_is_read_only_when_it_is_stored_or_scripted_or_the_old_one_is_gone() {
        let (both, stored) = (versions(&["v2", "v1"]), Conversion::None { storage: "v1".into() });
        assert_eq!(stored.version_to_read(&both, &versions(&["v2"]), Some("v2")).unwrap(), "v1");
        assert_eq!(stored.version_to_read(&both[..1], &[], Some("v1")).unwrap(), "v2");
        let read = |served, scripted, in_use| {
            Conversion::ByServer.version_to_read(served, &versions(scripted), in_use).unwrap()
        };
        assert_eq!(read(&both, &[], None), "v2");
        assert_eq!(read(&both, &[], Some("v1")), "v1");
        assert_eq!(read(&both, &["v1"], Some("v2")), "v1");
        assert_eq!(read(&both[..1], &["v1"], Some("v1")), "v2");
    }

    #[test]
    fn a_member_is_sent_a_version_that_it_serves() {
        let (both, relabelled) = (versions(&["v2", "v1"]), Conversion::None { storage: "v2".into() });
        let send = |conversion: &Conversion, members: &[&str], served: &[String], sent| {
            let served_there = members
                .iter()
                .map(|version| json!({"groupVersion": version, "resources": [{"name": "ws", "kind": "W"}]}));
            let status = serde_json::from_value(json!({"apiEnablements": Vec::from_iter(served_there)})).unwrap();
            conversion.version_to_send(&Cluster { status, ..Cluster::default() }, "W", "v2", served, sent).to_owned()
        };
        assert_eq!(send(&relabelled, &["v1", "v2"], &both, Some("v1")), "v2");
        assert_eq!(send(&relabelled, &["v1"], &both, None), "v1");
        assert_eq!(send(&relabelled, &[], &both, Some("v1")), "v1");
        assert_eq!(send(&relabelled, &["v1"], &both[..1], Some("v1")), "v1");
        assert_eq!(send(&Conversion::ByServer, &["v1"], &both[..1], Some("v1")), "v2");
        assert_eq!(send(&relabelled, &["v3"], &both, Some("v1")), "v3");
        assert_eq!(send(&relabelled, &["other.example.com/v3"], &both, Some("v1")), "v1");
        assert_eq!(send(&Conversion::ByServer, &["v3"], &both, Some("v1")), "v1");
    }
}
