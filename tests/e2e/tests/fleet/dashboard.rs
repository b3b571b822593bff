//! The dashboard, in a real browser.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{Browser, Dashboard, Signal, Site, eventually, output_of};
use futures::TryStreamExt;
use serde_json::json;

use crate::credentials::{acting_as, request_token};
use crate::rollouts::stage_web;
use crate::{refused, says};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// As someone runs it for themselves.
pub async fn open_locally(case: &Case<'_>) -> Result<(Dashboard, Browser)> {
    let kubeconfig = case.fleet.kubeconfig("hub");
    let (mut dashboard, browser) = tokio::try_join!(Dashboard::start(case.fleet, &kubeconfig, &[]), Browser::start())?;
    browser.open(&dashboard.link().await?).await?;
    browser.sees("header", &["Live"]).await?;
    Ok((dashboard, browser))
}

/// Trades the next link for an Authorization header.
async fn redeem(dashboard: &mut Dashboard) -> Result<String> {
    let link = json!({"token": dashboard.link().await?.rsplit('=').next()});
    let key: String = serde_json::from_str(&dashboard.site.call("/api/session", &[], Some(&link)).await?)?;
    Ok(format!("Bearer {key}"))
}

/// All that a stream sends, up to its first view or problem.
async fn stream(site: &Site, query: &str, header: (&str, &str)) -> Result<String> {
    let (mut events, mut text) =
        (Box::pin(site.events(&format!("/api/live?{query}"), &[header]).await?), String::new());
    while !text.contains(r#"{"view""#) && !text.contains(r#"{"problem""#) {
        text +=
            &tokio::time::timeout(Duration::from_secs(30), events.try_next()).await??.context("it ended")?.to_string();
    }
    Ok(text)
}

pub async fn a_scale_up_is_followed_live_explained_and_planned(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            policy/main: {select: deployment, weights: {member1: 1, member3: 2}, spec.propagateDeps: true}
            override/mirror: {select: deployment, rules: {member3: {imageOverrider: [{component: Tag, operator: replace, value: edge}]}}}
            configmap/settings:
            deployment/web: {replicas: 3, annotations: {eskadra.dev/drift: Report}, container.envFrom: [{configMapRef: {name: settings}}]}",
    )
    .await?;
    let ((_dashboard, browser), namespace) = (open_locally(case).await?, case.namespace.clone());
    browser.sees("[data-key=member3]", &["Ready", "Pull", "v1.", "of 32 cores"]).await?;
    // As when news comes between a click and its event.
    browser.evaluate("(location.hash = '#/workloads', dispatchEvent(new Event('redraw')))").await?;
    browser.click("nav a[href$=workloads]").await?;
    browser.type_into("input[type=search]", &format!("deploy {namespace}")).await?;
    browser.sees("main", &["1 of "]).await?;
    says(browser.evaluate("location.hash").await?.as_str().unwrap_or_default(), &["q=deploy", &namespace])?;
    browser.sees("tbody", &["web", "Healthy", "1/1", "2/2", "Synced"]).await?;
    browser.evaluate("window.isSamePage = true").await?;
    case.play("- patch: {deployment/web: {replicas: 9}}").await?;
    browser.sees("td[data-cluster=member1]", &["3/3"]).await?;
    browser.sees("td[data-cluster=member3]", &["6/6"]).await?;
    let is_undisturbed = browser.evaluate("window.isSamePage && document.activeElement.type === 'search'").await?;
    ensure!(is_undisturbed == true, "an update has reloaded the page, or taken the focus");

    browser.click("tbody a").await?;
    browser
        .sees(".picture", &["9 replicas", "main", "Divided by weight", "3 of 9", "6 of 9", "ConfigMap settings"])
        .await?;
    browser.sees(".reasons", &["PropagationPolicy main", "9 x 2/3 = 6.00, so 6", "OverridePolicy mirror"]).await?;
    browser.sees("ins", &["image: registry.example/shop/app:edge", "replicas: 6"]).await?;
    case.play("- {patch: {deployment/web: {image: by-hand}}, in: member1}").await?;
    browser.sees("[data-key=Drift]", &["member1", ".image", "by-hand"]).await?;

    browser.click("nav a[href$=plan]").await?;
    let policy = "{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: main}, spec: \
        {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], placement: {clusterAffinity: {clusterNames: [member2]}}}}";
    browser.type_into("textarea", &format!("---\n{policy}")).await?;
    browser.type_into("input[name=namespace]", &format!("{namespace}\n")).await?;
    browser.sees(".result", &["moves from member1, member3 to member2", "Delete member1", "replicas 0 → 9"]).await?;
    browser.type_into("textarea", "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}").await?;
    browser.click("form button").await?;
    browser.sees(".result", &["input:4", "did you mean data?"]).await?;
    case.play("- placed: {deployment/web: {member1: 3, member3: 6}}").await?;
    browser.check_console().await
}

pub async fn markup_stays_text_and_secret_values_stay_away(case: &mut Case<'_>) -> Result<()> {
    // A server refuses markup in an object's own labels, so it comes by an override, which the member then refuses.
    case.play(&format!(
        "
        - apply:
            policy/main: {{select: [configmap, secret], clusters: [member1, member2]}}
            override/label: {{select: configmap, rules: {{member2: {{plaintext: [{{path: /metadata/labels/team, operator: add, value: '{MARKUP}'}}]}}}}}}
            override/word: {{select: secret, rules: {{member2: {{plaintext: [{{path: /data/word, operator: replace, value: c3dvcmRmaXNo}}]}}}}}}
            configmap/settings: {{labels: {{team: shop}}}}
            secret/login: {{data.word: aHVudGVyMg==}}
        - expect: {{binding/settings-configmap: {{conditions: {{FullyApplied: {{reason: FullyAppliedFailed}}}}}}}}
        - placed: {{secret/login: [member1, member2]}}"
    ))
    .await?;
    let ((mut dashboard, browser), namespace) = (open_locally(case).await?, &case.namespace);
    let page = |id: &str| format!("{}/#/workload?id={id}", dashboard.site.url);
    browser.open(&page(&format!("/ConfigMap/{namespace}/settings"))).await?;
    browser.sees("ins", &["team:", MARKUP]).await?;
    browser.sees(".picture", &["Not applied", MARKUP]).await?;
    ensure!(browser.evaluate("document.querySelectorAll('main img').length").await? == 0, "the markup was obeyed");
    let id = format!("/Secret/{namespace}/login");
    browser.open(&page(&id)).await?;
    browser.sees("ins", &["word: (hidden, changed)"]).await?;
    browser.check_console().await?;
    let parsed = browser.evaluate("document.body.innerHTML = '<b></b>'").await;
    refused(parsed, &["TrustedHTML"]).context("the content security policy is not in force")?;

    let key = redeem(&mut dashboard).await?;
    let (site, header) = (&dashboard.site, ("Authorization", key.as_str()));
    let deletion = json!({"yaml": "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}}", "namespace": namespace, "delete": true});
    for sent in [
        stream(site, &format!("view=workload&id={id}"), header).await?,
        site.call(&format!("/api/details?id={id}"), &[header], None).await?,
        site.call("/api/plan", &[header], Some(&deletion)).await?,
    ] {
        says(&sent, &["member2"])?;
        let values = ["aHVudGVyMg", "hunter2", "c3dvcmRmaXNo", "swordfish"];
        ensure!(!values.iter().any(|value| sent.contains(value)), "a Secret's value was sent: {sent}");
    }
    Ok(())
}

/// The token of a new account that has one of the hub's own roles in the case's namespace.
async fn token_with(case: &mut Case<'_>, role: &str) -> Result<String> {
    case.play(&format!("- apply: serviceaccount/{role}")).await?;
    let grant = format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: {role}}}, \
         roleRef: {{kind: ClusterRole, name: eskadra-{role}}}, subjects: [{{kind: ServiceAccount, name: {role}}}]}}"
    );
    case.apply("hub", &grant).await?;
    request_token(case.kube("hub"), &case.namespace, role).await
}

pub async fn a_viewer_sees_one_namespace_and_only_an_approver_approves(case: &mut Case<'_>) -> Result<()> {
    let (viewer, approver) = (token_with(case, "viewer").await?, token_with(case, "approver").await?);
    let (namespace, other) = (case.namespace.clone(), format!("{}-other", case.namespace));
    stage_web(case, "select: deployment, spec.propagateDeps: true", "approval: Manual").await?;
    case.play(
        "
        - apply: namespace/$NS-other
        - {apply: {policy/theirs: {select: [configmap, service/none]}}, namespace: $NS-other}
        - apply: {override/stop: {select: deployment, rules: {member3: {plaintext: [{path: /spec/replicas, operator: replace, value: 0}]}}}}
        - patch: {deployment/web: {image: 'registry.example/shop/app:2'}, configmap/settings: {data.colour: blue}}
        - {expect: {deployment/web: {image: {$match: ':2'}}, configmap/settings: {data.colour: blue}}, in: member1}",
    )
    .await?;
    // With no more rights than the chart's dashboard has.
    let dashboard_kubeconfig = case.fleet.kubeconfig(&acting_as(case, "system:eskadra-dashboard")?);
    let (dashboard, browser) =
        tokio::try_join!(Dashboard::start(case.fleet, &dashboard_kubeconfig, &["--sign-in"]), Browser::start())?;
    let (site, page) = (&dashboard.site, |path: &str| format!("{}/#/{path}", dashboard.site.url));
    browser.open(&page("workloads")).await?;
    browser.type_into("input[name=token]", "not.a.token\n").await?;
    browser.sees("main", &["Sign in", "does not accept this token"]).await?;
    browser.type_into("input[name=token]", &format!("{viewer}\n")).await?;
    browser.sees("main", &["2 workloads", "web", "Held"]).await?;

    // Theirs comes while the page is open, and before the viewer's own.
    case.play(
        "
        - {apply: configmap/confidential, namespace: $NS-other}
        - {expect: {binding/confidential-configmap: {}}, namespace: $NS-other}
        - apply: {deployment/late: {replicas: 0}}",
    )
    .await?;
    browser.sees("main", &["3 workloads", "late"]).await?;
    let (as_viewer, theirs) =
        (("X-Forwarded-Access-Token", viewer.as_str()), format!("/ConfigMap/{other}/confidential"));
    for view in ["fleet", "workloads", "rollouts", "plan"] {
        let sent = stream(site, &format!("view={view}"), as_viewer).await?;
        ensure!(
            !sent.contains(&other) && !sent.contains("allocatable") && !sent.contains("Push"),
            "{view} tells too much: {sent}"
        );
    }
    for path in [format!("workloads?namespace={other}"), format!("workload?id={theirs}")] {
        browser.open(&page(&path)).await?;
        browser.sees("main", &["Not allowed", "may not list resourcebindings in the namespace", &other]).await?;
    }
    refused(site.call(&format!("/api/details?id={theirs}"), &[as_viewer], None).await, &["403"])?;

    let id = format!("apps/Deployment/{namespace}/web");
    browser.open(&page(&format!("rollouts?id={id}"))).await?;
    browser.sees("main", &["Waiting for approval", "You may not approve here"]).await?;
    ensure!(browser.evaluate("document.querySelector('[name=approve]').disabled").await? == true, "it can be pressed");
    let revision = case.kubectl("get rb web-deployment -o jsonpath={.status.rollout.revision}").await?;
    let approval = json!({"id": id, "action": "approve", "stage": "production", "revision": revision});
    refused(site.call("/api/action", &[as_viewer], Some(&approval)).await, &["403", "cannot create resource"])?;
    case.play("- {expect: {deployment/web: {image: {$match: ':1'}}}, in: [member2, member3]}").await?;
    case.kubectl("delete rolebinding viewer").await?;
    browser.sees("main", &["Not allowed"]).await?;

    browser.click(".tools button:not(.plain)").await?;
    browser.type_into("input[name=token]", &format!("{approver}\n")).await?;
    browser.sees("ins", &["image: registry.example/shop/app:2", "colour: blue", "replicas: 0"]).await?;
    for (action, outcome) in
        [("pause", "is paused"), ("resume", "is resumed"), ("approve", "is approved for production")]
    {
        browser.click(&format!("button[name={action}]:enabled")).await?;
        browser.type_into("dialog input", "as agreed\n").await?;
        browser.sees("dialog", &[outcome]).await?;
        browser.click("dialog [type=button]").await?;
    }
    case.play("- {expect: {deployment/web: {image: {$match: ':2'}}}, in: [member2, member3], within: 60}").await?;
    browser.sees(".history", &["Approve production", &format!("{namespace}:approver"), "as agreed"]).await?;
    browser.sees(".lead", &["Complete"]).await?;
    browser.click(".lead a").await?;
    browser.sees("[data-key=member3]", &["0/0", "Synced"]).await?;

    // A team's plan for a lost member is about its own workloads.
    case.apply(
        "hub",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS}, roleRef: \
         {kind: ClusterRole, name: eskadra-fleet-reader}, subjects: [{kind: ServiceAccount, namespace: $NS, name: approver}]}",
    )
    .await?;
    let (as_approver, loss) = ([("X-Forwarded-Access-Token", approver.as_str())], json!({"lose": "member1"}));
    let plan = eventually(30, async || site.call("/api/plan", &as_approver, Some(&loss)).await).await?;
    says(&plan, &[&format!(r#""scope":["{namespace}"]"#), &format!("{namespace}/web"), "member1: it is down"])?;
    ensure!(!plan.contains(&other), "the plan tells too much: {plan}");
    browser.check_console().await
}

pub async fn a_link_works_once_and_bad_requests_are_refused(case: &mut Case<'_>) -> Result<()> {
    let fleet = case.fleet;
    refused(fleet.run_eskadra("dashboard --listen=0.0.0.0:0").await, &["not on loopback", "--sign-in"])?;
    let nobody = acting_as(case, "nobody")?;
    let unentitled = output_of(&mut fleet.eskadra_on(&nobody, "dashboard --listen=127.0.0.1:0")).await;
    refused(unentitled, &["may not watch resourcebindings", "--namespace"])?;

    case.play("- apply: {policy/main: {select: configmap, clusters: [member1]}, configmap/settings: }").await?;
    let mut dashboard = Dashboard::start(fleet, &fleet.kubeconfig("hub"), &["--namespace", &case.namespace]).await?;
    let link = json!({"token": dashboard.link().await?.rsplit('=').next()});
    dashboard.site.call("/api/session", &[], Some(&link)).await?;
    refused(dashboard.site.call("/api/session", &[], Some(&link)).await, &["401", "opened before"])?;
    let key = redeem(&mut dashboard).await?;
    let (site, header) = (&dashboard.site, ("Authorization", key.as_str()));
    eventually(30, async || says(&stream(site, "view=workloads", header).await?, &[r#""total":1}"#])).await?;

    says(&stream(site, "view=workload&id=/ConfigMap/default/any", header).await?, &["shows only the namespace"])?;

    let (plan, large) = (json!({"lose": "membr1"}), json!({"yaml": " ".repeat(1 << 20)}));
    let requests = [
        ("/api/live?view=fleet", &[][..], None, "401"),
        ("/api/plan", &[("Authorization", "Bearer guess")], Some(&plan), "401"),
        ("/api/live?view=fleet", &[header, ("Host", "site.example")], None, "only to localhost"),
        ("/api/plan", &[header, ("Origin", "https://site.example")], Some(&plan), "another site"),
        ("/api/plan", &[header], Some(&plan), "did you mean member1?"),
        ("/api/plan", &[header], Some(&large), "larger than 1 MiB"),
        ("/api/action", &[header], Some(&json!({"id": "///", "action": "force"})), "unknown variant"),
        ("/api/details?id=web", &[header], None, "names no workload"),
        ("/../Cargo.toml", &[], None, "404"),
    ];
    for (path, headers, body, cause) in requests {
        refused(site.call(path, headers, body).await, &[cause]).context(path)?;
    }
    Ok(())
}

pub async fn a_member_goes_down_and_a_lost_hub_makes_it_stale(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            policy/main: {select: deployment, weights: {member1: 1, member2: 1}, spec.failover.cluster: {}}
            deployment/web:
        - expect: {deployment/web: {status.readyReplicas: 2}}",
    )
    .await?;
    let ((dashboard, browser), processes) = (open_locally(case).await?, &case.fleet.processes);
    browser.click("nav a[href$=plan]").await?;
    browser.click("option[value=member2]").await?;
    browser.click("form button").await?;
    browser.sees(".result", &["web moves from member2 to member1", "replicas 1 → 2"]).await?;

    browser.click("nav a[href$=fleet]").await?;
    browser.sees(".tiles", &["Members ready 3 / 3"]).await?;
    processes.signal("member2-apiserver", Signal::STOP)?;
    browser.sees("main", &["1 member not ready", "Members ready 2 / 3"]).await?;
    browser.sees(".attention li:first-child", &["Not ready", "member2"]).await?;
    browser.click(".attention li:first-child a").await?;
    browser.sees(&format!("[data-key$='{}/web'] [data-cluster=member2]", case.namespace), &["?/1", "Not seen"]).await?;

    processes.signal("hub-apiserver", Signal::STOP)?;
    let told = browser.sees("body", &["Stale", "may be out of date", "The hub is out of reach", "Not seen"]).await;
    ["hub-apiserver", "member2-apiserver"].iter().try_for_each(|name| processes.signal(name, Signal::CONT))?;
    told?;
    browser.sees("header", &["Live"]).await?;
    drop(dashboard);
    browser.sees("body", &["Stale", "connection to the dashboard's server is lost", "web"]).await?;
    browser.check_console().await
}

pub async fn it_serves_https_with_the_given_certificate(case: &mut Case<'_>) -> Result<()> {
    let (keys, port) = (case.fleet.state().join("hub"), eskadra_testbed::free_port()?);
    let mut command = case.fleet.eskadra("dashboard --sign-in --log-level=error");
    command.arg(format!("--listen=127.0.0.1:{port}")).arg("--tls-cert-file").arg(keys.join("tls.crt"));
    let _dashboard = command.arg("--tls-key-file").arg(keys.join("tls.key")).kill_on_drop(true).spawn()?;
    let site = Site::over_tls(port, Some(&std::fs::read_to_string(keys.join("ca.crt"))?))?;
    eventually(120, async || site.call("/readyz", &[], None).await).await?;
    ensure!(Site::at(port)?.call("/readyz", &[], None).await.is_err(), "it answers plain HTTP too");
    Ok(())
}
