//! `eskadra taint`, `cordon` and `uncordon`

use std::str::FromStr;

use anyhow::{bail, ensure};
use eskadra_api::cluster::{Taint, TaintEffect};
use eskadra_api::keys::taint::{CORDON, DRAIN};
use eskadra_fleet::taints::follows_health;
use eskadra_runtime::Server;
use serde_json::json;

use super::{Member, edit_cluster};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    member: Member,
    /// KEY[=VALUE]:EFFECT adds one, with the effect NoSchedule or NoExecute. KEY:EFFECT- and KEY- remove.
    #[arg(value_name = "TAINT", required = true)]
    edits: Vec<Edit>,
    /// Change the value of a taint that is there already.
    #[arg(long)]
    overwrite: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Edit {
    Add(Taint),
    Remove(String, Option<TaintEffect>),
}

/// The hub checks the key and the value.
impl FromStr for Edit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let taint = text.strip_suffix('-').unwrap_or(text);
        let (pair, effect) = taint.split_once(':').map_or((taint, None), |(pair, effect)| (pair, Some(effect)));
        let (key, value) = pair.split_once('=').map_or((pair, None), |(key, value)| (key, Some(value.to_owned())));
        let known =
            |word| [TaintEffect::NoSchedule, TaintEffect::NoExecute].into_iter().find(|known| known.as_str() == word);
        match effect.map(|word| known(word).ok_or("the effect must be NoSchedule or NoExecute")).transpose()? {
            effect if taint != text => Ok(Self::Remove(key.to_owned(), effect)),
            Some(effect) => {
                Ok(Self::Add(Taint { value: value.filter(|text| !text.is_empty()), ..Taint::new(key, effect) }))
            }
            None => Err("write it as KEY[=VALUE]:EFFECT, or with a - at the end to remove it"),
        }
    }
}

impl Edit {
    fn apply(&self, taints: &mut Vec<Taint>, overwrite: bool) -> anyhow::Result<()> {
        match self {
            Self::Add(new) if follows_health(new) => {
                bail!("the hub sets {} by the member's health; use cordon", new.id())
            }
            Self::Add(new) => match taints.iter_mut().find(|old| old.id() == new.id()) {
                Some(old) => {
                    ensure!(overwrite || old.value == new.value, "{} has another value; give --overwrite", new.id());
                    old.value.clone_from(&new.value);
                }
                None => taints.push(new.clone()),
            },
            Self::Remove(key, effect) => {
                let is_meant = |old: &Taint| old.key == *key && effect.is_none_or(|effect| effect == old.effect);
                ensure!(taints.iter().any(is_meant), "there is no such taint with the key {key}");
                taints.retain(|old| !is_meant(old));
            }
        }
        Ok(())
    }
}

async fn edit(hub: &Server, name: &str, edit: impl Fn(&mut Vec<Taint>) -> anyhow::Result<()>) -> anyhow::Result<()> {
    edit_cluster(hub, name, |mut cluster| {
        edit(&mut cluster.spec.taints)?;
        Ok(json!({"spec": cluster.spec.taints_patch()}))
    })
    .await
}

pub(super) async fn add(hub: &Server, name: &str, new: &[Taint]) -> anyhow::Result<()> {
    edit(hub, name, |taints| new.iter().try_for_each(|taint| Edit::Add(taint.clone()).apply(taints, true))).await
}

pub async fn run(Options { member, edits, overwrite }: Options) -> anyhow::Result<()> {
    let hub = member.connect().await?;
    edit(&hub, &member.name, |taints| edits.iter().try_for_each(|edit| edit.apply(taints, overwrite))).await?;
    say(&format!("The taints of {} are changed.", member.name));
    Ok(())
}

pub async fn cordon(member: Member) -> anyhow::Result<()> {
    add(&member.connect().await?, &member.name, &[Taint::new(CORDON, TaintEffect::NoSchedule)]).await?;
    say(&format!("{} takes no new workloads. Those that it has stay.", member.name));
    Ok(())
}

pub async fn uncordon(member: Member) -> anyhow::Result<()> {
    let (hub, name) = (member.connect().await?, &member.name);
    let lift = |taints: &mut Vec<Taint>| {
        taints.retain(|taint| ![CORDON, DRAIN].contains(&taint.key.as_str()));
        Ok(())
    };
    edit(&hub, name, lift).await?;
    say(&format!("{name} is not cordoned. `eskadra rebalance {name}` brings back what was evicted from it."));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taints_are_written_as_for_kubectl() {
        let after = |words: &str, overwrite| {
            let mut taints = Vec::new();
            for word in words.split(' ') {
                word.parse::<Edit>().map_err(anyhow::Error::msg)?.apply(&mut taints, overwrite)?;
            }
            let told = |taint: &Taint| format!("{}={}", taint.id(), taint.value.as_deref().unwrap_or_default());
            anyhow::Ok(Vec::from_iter(taints.iter().map(told)).join(" "))
        };
        assert_eq!(after("a=1:NoSchedule a:NoExecute b:NoExecute a:NoExecute- b-", false).unwrap(), "a:NoSchedule=1");
        assert_eq!(after("a=1:NoSchedule a=2:NoSchedule", true).unwrap(), "a:NoSchedule=2");
        for (words, cause) in [
            ("a=1:NoSchedule a=2:NoSchedule", "--overwrite"),
            ("a:PreferNoSchedule", "NoSchedule or NoExecute"),
            ("cluster.karmada.io/not-ready:NoSchedule", "use cordon"),
            ("a=1", "KEY[=VALUE]:EFFECT"),
            ("a:NoSchedule a:NoExecute-", "no such taint"),
        ] {
            assert!(after(words, false).unwrap_err().to_string().contains(cause), "{words}");
        }
    }
}
