//! Kubeconfigs and tokens for tests to act under.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use eskadra_e2e::Case;
use eskadra_testbed::credentials::administrator;
pub use eskadra_testbed::credentials::{edited_kubeconfig, read_kubeconfig, request_token};
use eskadra_testbed::{Fleet, Kube, eventually, output_of};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::{Value, json};

/// The hub's kubeconfig as the holder of a token has it.
pub fn hub_kubeconfig(fleet: &Fleet, token: &str) -> Result<PathBuf> {
    let file = fleet.state().join(format!("{}.kubeconfig", uuid::Uuid::new_v4()));
    edited_kubeconfig(&fleet.kubeconfig("hub"), &file, [("/users/0/user", json!({"token": token}))])
}

/// The name of a kubeconfig with all rights in the case's namespace, and the right to list Clusters.
pub async fn tenant(case: &mut Case<'_>) -> Result<String> {
    let rbac = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: $NS}";
    let grant = |kind: &str, role: &str| {
        format!(
            "{{{rbac}, kind: {kind}, roleRef: {{kind: ClusterRole, name: {role}}}, subjects: [{{kind: User, name: $NS}}]}}"
        )
    };
    let role = format!(
        "{{{rbac}, kind: ClusterRole, rules: [{{apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [list]}}]}}"
    );
    for object in [role, grant("ClusterRoleBinding", "$NS"), grant("RoleBinding", "cluster-admin")] {
        case.apply("hub", &object).await?;
    }
    let name = acting_as(case, &case.namespace)?;
    let can_list =
        async || output_of(case.fleet.kubectl(&name).args(["get", "clusters,rb", "-n", &case.namespace])).await;
    eventually(30, can_list).await.map(|_| name.clone())
}

/// The name of a kubeconfig for the hub, as another user.
pub fn acting_as(case: &Case<'_>, user: &str) -> Result<String> {
    let (mut kubeconfig, name) =
        (read_kubeconfig(&case.fleet.kubeconfig("hub"))?, format!("{}-as-{user}", case.namespace));
    kubeconfig["users"][0]["user"]["as"] = json!(user);
    std::fs::write(case.fleet.kubeconfig(&name), kubeconfig.to_string())?;
    Ok(name)
}

/// The name of a kubeconfig for the hub that also has a context for each member, under the member's name.
pub fn with_member_contexts(case: &Case<'_>) -> Result<String> {
    let (mut merged, name) = (read_kubeconfig(&case.fleet.kubeconfig("hub"))?, format!("{}-all", case.namespace));
    for member in case.fleet.members() {
        let mut kubeconfig = read_kubeconfig(&case.fleet.kubeconfig(&member))?;
        kubeconfig["contexts"][0]["context"] = json!({"cluster": member, "user": member});
        for list in ["clusters", "users", "contexts"] {
            kubeconfig[list][0]["name"] = json!(member);
            merged[list].as_array_mut().context("no list")?.push(kubeconfig[list][0].take());
        }
    }
    std::fs::write(case.fleet.kubeconfig(&name), merged.to_string())?;
    Ok(name)
}

pub async fn hub_as(fleet: &Fleet, token: &str) -> Result<Kube> {
    Kube::connect(&hub_kubeconfig(fleet, token)?).await
}

/// The token of a new administrator of a cluster, who is deleted with the case.
pub async fn token_for(case: &mut Case<'_>, cluster: &str) -> Result<String> {
    for object in administrator(&case.namespace) {
        case.apply(cluster, &object.to_string()).await?;
    }
    request_token(case.kube(cluster), "default", &case.namespace).await
}

/// The token as the hub would have issued it some days ago, signed with the test hub's own key.
pub fn backdated(fleet: &Fleet, token: &str, days: u64) -> Result<String> {
    let [header, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { anyhow::bail!("not a token") };
    let mut claims: Value = serde_json::from_slice(&BASE64.decode(claims)?)?;
    let life =
        claims["exp"].as_u64().zip(claims["iat"].as_u64()).map(|(until, from)| until - from).context("no dates")?;
    let issued = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() - days * 24 * 3600;
    (claims["iat"], claims["nbf"], claims["exp"]) = (json!(issued), json!(issued), json!(issued + life));

    let (key, random) = (pem::parse(std::fs::read(fleet.state().join("hub/sa.key"))?)?, SystemRandom::new());
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key.contents(), &random)
        .map_err(|error| anyhow!("{error}"))?;
    let signed = format!("{header}.{}", BASE64.encode(claims.to_string()));
    let signature = key.sign(&random, signed.as_bytes()).map_err(|error| anyhow!("{error}"))?;
    Ok(format!("{signed}.{}", BASE64.encode(signature)))
}
