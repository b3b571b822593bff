//! What a member's owner lets the hub's users do through the gateway, beyond reading the workloads that the hub has sent.

use std::fmt::{Display, Formatter};
use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Consent {
    /// `exec`, `attach` and `port-forward` in those workloads' pods.
    pub exec: bool,
    /// The whole API under the member's own RBAC, and a search of all its objects.
    pub proxy: bool,
}

impl FromStr for Consent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let words = Vec::from_iter(text.split(',').map(str::trim));
        let is_valid = words == ["none"] || words.iter().all(|word| ["exec", "proxy"].contains(word));
        let consent = Self { exec: words.contains(&"exec"), proxy: words.contains(&"proxy") };
        is_valid.then_some(consent).ok_or("write exec, proxy, exec,proxy or none")
    }
}

impl Display for Consent {
    fn fmt(&self, f: &mut Formatter<'_>) -> std::fmt::Result {
        f.write_str(match (self.exec, self.proxy) {
            (true, true) => "exec,proxy",
            (true, false) => "exec",
            (false, true) => "proxy",
            (false, false) => "none",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_read_as_it_is_written_and_a_slip_allows_nothing() {
        for text in ["none", "exec", "proxy", "exec,proxy"] {
            assert_eq!(text.parse::<Consent>().unwrap().to_string(), text);
        }
        assert!(["", "all", "none,exec", "exec,"].iter().all(|text| text.parse::<Consent>().is_err()));
    }
}
